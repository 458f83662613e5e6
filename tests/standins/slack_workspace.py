"""A workspace's messages and files, and what people do in it."""

import time
from collections import defaultdict
from typing import Any

from tests.standins.slack_rules import Json, nodes
from tests.standins.slack_socket import APP, SocketMode

TEAM, BOT_USER, BOT = "T1", "UBOT", "B1"


class Workspace(SocketMode):
    def __init__(self, manifest: Json | None) -> None:
        super().__init__()
        self.manifest = manifest
        self.channels: dict[str, dict[str, Json]] = defaultdict(dict, C1={}, C2={})
        self.threads: dict[tuple[str, str], list[Json]] = defaultdict(list)
        self.posted_at: dict[str, float] = {}
        self.files: dict[str, Json] = {}
        self.contents: dict[str, bytes] = {}
        self.ahead = 0  # seconds that Slack's clock has been put forward
        self._last_ts = 0

    # What people do. Text is given as Slack sends it: &amp;, <@U2>, <url|label>.

    def say(self, text: str, channel: str = "C1", user: str = "U1", **fields: Any) -> str:
        message = self.store(channel, {"user": user, "text": text, **fields})
        self.announce(channel, message)
        if f"<@{BOT_USER}>" in text and not channel.startswith("D"):
            self.event({**message, "type": "app_mention", "channel": channel})
        return message["ts"]

    def edit(self, channel: str, ts: str, text: str) -> None:
        self.change(channel, ts, text=text, edited={"user": "U1", "ts": self._ts()})

    def invite(self, channel: str) -> None:
        joined = self.store(channel, {"subtype": "channel_join", "user": BOT_USER, "text": ""})
        self.announce(channel, joined)
        event = {"user": BOT_USER, "channel": channel, "event_ts": self._ts()}
        self.event({"type": "member_joined_channel", **event})

    def attach(self, name: str, content: bytes, mimetype: str = "text/plain") -> Json:
        file_id = f"F{next(self._ids)}"
        url = f"{self.url}/files/{file_id}/download"
        self.contents[file_id] = content
        self.files[file_id] = {
            "id": file_id,
            "name": name,
            "title": name,
            "size": len(content),
            "mode": "hosted",
            "mimetype": mimetype,
            "url_private": url,
            "url_private_download": url,
        }
        return self.files[file_id]

    def react(self, name: str, channel: str, ts: str, user: str = "U1") -> None:
        message = self.channels[channel][ts]
        message.setdefault("reactions", []).append({"name": name, "users": [user], "count": 1})
        item = {"type": "message", "channel": channel, "ts": ts}
        self.event(
            {
                "type": "reaction_added",
                "user": user,
                "reaction": name,
                "item": item,
                "item_user": message.get("user"),
                "event_ts": self._ts(),
            }
        )

    def change(self, channel: str, ts: str, **fields: Any) -> None:
        message = self.channels[channel][ts]
        before = dict(message)
        message.update(fields)
        self.announce(
            channel,
            {
                "type": "message",
                "subtype": "message_changed",
                "hidden": True,
                "ts": self._ts(),
                "message": dict(message),
                "previous_message": before,
            },
        )

    def delete(self, channel: str, ts: str) -> None:
        if self.threads[channel, ts]:
            self.change(
                channel,
                ts,
                subtype="tombstone",
                text="This message was deleted.",
                user="USLACKBOT",
                hidden=True,
            )
            return
        message = self.channels[channel].pop(ts)
        if message.get("thread_ts", ts) != ts:
            self.threads[channel, message["thread_ts"]].remove(message)
        self.announce(
            channel,
            {
                "type": "message",
                "subtype": "message_deleted",
                "hidden": True,
                "ts": self._ts(),
                "deleted_ts": ts,
                "previous_message": message,
            },
        )

    def button(self, label: str, channel: str, root: str) -> tuple[Json, Json] | None:
        """The newest button in a thread whose label holds `label`, with its message."""
        first = self.channels[channel].get(root, {})
        for message in reversed([first, *self.threads[channel, root]]):
            for node in nodes(message.get("blocks")):
                if node.get("type") == "button" and label.lower() in node["text"]["text"].lower():
                    return node, message
        return None

    def click(self, label: str, channel: str, root: str, user: str = "U1") -> None:
        found = self.button(label, channel, root)
        assert found, f"no {label} button in the thread"
        button, message = found
        block = next(b for b in message["blocks"] if any(n is button for n in nodes(b)))
        self._send(
            "interactive",
            {
                "type": "block_actions",
                "api_app_id": APP,
                "team": {"id": TEAM},
                "user": {"id": user, "team_id": self._team_of(user)},
                "channel": {"id": channel},
                "container": {
                    "type": "message",
                    "message_ts": message["ts"],
                    "channel_id": channel,
                    "thread_ts": root,
                    "is_ephemeral": False,
                },
                "message": message,
                "trigger_id": self._ts(),
                "response_url": f"{self.url}/respond",
                "actions": [
                    {**button, "block_id": block.get("block_id", "b"), "action_ts": self._ts()}
                ],
            },
        )

    def command(self, text: str, channel: str = "C1", user: str = "U1") -> None:
        self._send(
            "slash_commands",
            {
                "command": "/taskthread",
                "text": text,
                "team_id": TEAM,
                "api_app_id": APP,
                "channel_id": channel,
                "channel_name": channel.lower(),
                "user_id": user,
                "trigger_id": self._ts(),
                "response_url": f"{self.url}/respond",
            },
        )

    def store(self, channel: str, fields: Json) -> Json:
        """Put a message in the history without sending an event."""
        message = {"type": "message", "ts": self._ts(), **fields}
        message["team"] = self._team_of(message.get("user", ""))
        if channel == "CSHARED":
            message["user_team"] = message["source_team"] = message["team"]
        if root_ts := message.get("thread_ts"):
            thread = self.threads[channel, root_ts]
            thread.append(message)
            root = self.channels[channel][root_ts]
            root.update(thread_ts=root_ts, reply_count=len(thread), latest_reply=message["ts"])
            message["parent_user_id"] = root.get("user")
        self.channels[channel][message["ts"]] = message
        self.posted_at[message["ts"]] = time.monotonic()
        return message

    def announce(self, channel: str, message: Json) -> None:
        kind = "im" if channel.startswith("D") else "channel"
        self.event({**message, "channel": channel, "channel_type": kind, "event_ts": message["ts"]})

    def event(self, event: Json) -> None:
        name = event["type"]
        if name == "message":
            name = "message.im" if event["channel_type"] == "im" else "message.channels"
        if (
            self.manifest
            and name not in self.manifest["settings"]["event_subscriptions"]["bot_events"]
        ):
            return
        self._send(
            "events_api",
            {
                "type": "event_callback",
                "team_id": TEAM,
                "api_app_id": APP,
                "event": event,
                "event_id": f"Ev{next(self._ids)}",
                "event_time": int(time.time()),
                "is_ext_shared_channel": event.get("channel") == "CSHARED",
                "authorizations": [
                    {
                        "team_id": TEAM,
                        "user_id": BOT_USER,
                        "is_bot": True,
                        "enterprise_id": None,
                        "is_enterprise_install": False,
                    }
                ],
            },
        )

    def _ts(self) -> str:
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000 + self.ahead * 10**6)
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06d}"

    @staticmethod
    def _team_of(user: str) -> str:
        return "TOTHER" if user == "UOUT" else TEAM
