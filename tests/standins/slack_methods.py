"""What each Web API method does: `api_chat_update` answers `chat.update`."""

import re
from typing import Any

from tests.standins.slack_rules import Json, Refusal, check_message
from tests.standins.slack_socket import APP
from tests.standins.slack_workspace import BOT, BOT_USER, TEAM, Workspace


class Methods(Workspace):
    def __init__(self, manifest: Json | None) -> None:
        super().__init__(manifest)
        self.homes: dict[str, Json] = {}
        self.profiles: dict[str, Json] = {}  # where a user differs from the usual
        self.facts: dict[str, Json] = {}  # where a channel does
        self.absent: set[tuple[str, str]] = set()  # channel and user; all others are in

    def api_auth_test(self, args: Json) -> Json:
        return {
            "url": "https://team.example/",
            "team": "Team",
            "team_id": TEAM,
            "user": "taskthread",
            "user_id": BOT_USER,
            "bot_id": BOT,
        }

    def api_apps_connections_open(self, args: Json) -> Json:
        return {"url": self.url.replace("http", "ws") + "/socket"}

    def api_chat_postMessage(self, args: Json) -> Json:
        check_message(args, update=False)
        fields = {"user": BOT_USER, "bot_id": BOT, "app_id": APP, **self._content(args)}
        channel = args["channel"]
        if args.get("thread_ts") in self.channels[channel]:  # otherwise it lands in the channel
            fields["thread_ts"] = args["thread_ts"]
        message = self.store(channel, fields)
        self.announce(channel, message)
        return {"channel": channel, "ts": message["ts"], "message": message}

    def api_chat_update(self, args: Json) -> Json:
        check_message(args, update=True)
        message = self._message(args["channel"], args["ts"])
        self.change(args["channel"], args["ts"], **self._content(args))
        return {"channel": args["channel"], "ts": args["ts"], "message": message}

    def api_chat_delete(self, args: Json) -> Json:
        self._message(args["channel"], args["ts"])
        self.delete(args["channel"], args["ts"])
        return {}

    def api_chat_postEphemeral(self, args: Json) -> Json:
        check_message(args, update=False)
        self.private.append(args)
        return {"message_ts": self._ts()}

    def api_chat_getPermalink(self, args: Json) -> Json:
        number = args["message_ts"].replace(".", "")
        return {"permalink": f"https://team.example/archives/{args['channel']}/p{number}"}

    def api_reactions_add(self, args: Json) -> Json:
        self._message(args["channel"], args["timestamp"])
        self.react(args["name"], args["channel"], args["timestamp"], BOT_USER)
        return {}

    def api_reactions_get(self, args: Json) -> Json:
        return {"type": "message", "message": self._message(args["channel"], args["timestamp"])}

    def api_conversations_history(self, args: Json) -> Json:
        messages = self.channels[args["channel"]].values()
        return self._page(
            [m for m in messages if m.get("thread_ts", m["ts"]) == m["ts"]][::-1], args
        )

    def api_conversations_replies(self, args: Json) -> Json:
        if args["ts"] not in self.channels[args["channel"]]:
            raise Refusal("thread_not_found")
        root = self.channels[args["channel"]][args["ts"]]
        page = self._page(self.threads[args["channel"], args["ts"]], args)
        return {**page, "messages": [self._public(root, args), *page["messages"]]}

    def api_conversations_info(self, args: Json) -> Json:
        return {"channel": self._channel(args["channel"])}

    def api_users_conversations(self, args: Json) -> Json:
        with_dms = "im" in args.get("types", "").split(",")
        names = [name for name in self.channels if with_dms or not name.startswith("D")]
        names = [name for name in names if (name, args.get("user")) not in self.absent]
        return {
            "channels": [self._channel(name) for name in names],
            "response_metadata": {"next_cursor": ""},
        }

    api_conversations_list = api_users_conversations

    def api_users_info(self, args: Json) -> Json:
        user = args["user"]
        return {
            "user": {
                "id": user,
                "team_id": self._team_of(user),
                "name": user.lower(),
                "tz": "Europe/Berlin",
                "real_name": f"Member {user}",
                "profile": {"display_name": f"member-{user.lower()}"},
                "is_bot": user == BOT_USER,
                "is_restricted": user == "UGUEST",
                "is_admin": False,
                "is_ultra_restricted": False,
                "deleted": False,
                **self.profiles.get(user, {}),
            }
        }

    def api_views_publish(self, args: Json) -> Json:
        if len(args["view"]["blocks"]) > 100:
            raise Refusal("invalid_arguments")
        self.homes[args["user_id"]] = args["view"]
        return {"view": args["view"]}

    def api_files_getUploadURLExternal(self, args: Json) -> Json:
        file = self.attach(args["filename"], b"")
        return {"file_id": file["id"], "upload_url": f"{self.url}/upload/{file['id']}"}

    def api_files_completeUploadExternal(self, args: Json) -> Json:
        files = [self.files[file["id"]] for file in args["files"]]
        if channel := args.get("channel_id"):
            fields = {
                "user": BOT_USER,
                "bot_id": BOT,
                "subtype": "file_share",
                "files": files,
                "text": args.get("initial_comment", ""),
            }
            if args.get("thread_ts") in self.channels[channel]:
                fields["thread_ts"] = args["thread_ts"]
            self.announce(channel, self.store(channel, fields))
        return {"files": files}

    def api_files_info(self, args: Json) -> Json:
        return {"file": self.files[args["file"]]}

    def _content(self, args: Json) -> Json:
        content = {key: args[key] for key in ("text", "blocks") if args.get(key) is not None}
        if "text" in content:
            content["text"] = content["text"][:40_000]
        if args.get("markdown_text"):
            content["blocks"] = [{"type": "markdown", "text": args["markdown_text"]}]
        if re.fullmatch(r"[\w-]+", (args.get("metadata") or {}).get("event_type", "")):
            content["metadata"] = args["metadata"]
        return content

    def _message(self, channel: str, ts: str) -> Json:
        if ts not in self.channels[channel]:
            raise Refusal("message_not_found")
        return self.channels[channel][ts]

    def _page(self, messages: list[Json], args: Json) -> Json:
        oldest, latest = float(args.get("oldest") or 0), float(args.get("latest") or "inf")
        edges = (oldest, latest) if self._yes(args.get("inclusive")) else ()
        found = [m for m in messages if oldest < float(m["ts"]) < latest or float(m["ts"]) in edges]
        start = int(args.get("cursor") or 0)
        end = start + min(int(args.get("limit") or 100), 15)  # Slack may return fewer than asked
        return {
            "messages": [self._public(m, args) for m in found[start:end]],
            "has_more": end < len(found),
            "response_metadata": {"next_cursor": str(end) if end < len(found) else ""},
        }

    def _public(self, message: Json, args: Json) -> Json:
        if self._yes(args.get("include_all_metadata")):
            return message
        return {key: value for key, value in message.items() if key != "metadata"}

    def _channel(self, name: str) -> Json:
        return {
            "id": name,
            "name": name.lower(),
            "is_member": True,
            "is_private": False,
            "is_im": name.startswith("D"),
            "is_channel": name.startswith("C"),
            "is_general": name == "CGENERAL",
            "is_ext_shared": name == "CSHARED",
            **self.facts.get(name, {}),
        }

    @staticmethod
    def _yes(value: Any) -> bool:
        return value in (True, 1, "1", "true", "True")
