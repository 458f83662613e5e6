"""A Slack workspace on loopback: the Web API, Socket Mode, and what people do in it.

Channels whose id starts with D are direct messages; CGENERAL is the general channel and CSHARED
a Slack Connect one. UGUEST is a guest and UOUT belongs to another organisation.
"""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict
from typing import Any

from aiohttp import web

from tests.standins.server import Server
from tests.standins.slack_rules import (
    PER_MINUTE,
    SCOPES,
    Bucket,
    Json,
    Refusal,
    check_message,
    nodes,
)

TEAM, APP, BOT_USER, BOT = "T1", "A1", "UBOT", "B1"
BOT_TOKEN, APP_TOKEN = "xoxb-test-bot-token", "xapp-test-app-token"
ACCEPTED_AS_IS = {"views.open", "views.update", "reactions.remove", "conversations.join"}


class Slack(Server):
    def __init__(self, manifest: Json | None = None) -> None:
        """With a manifest, only its events are sent and only its scopes are granted."""
        self.manifest = manifest
        self.limits = True
        self.retry_events = True
        self.down = False
        self.faults: dict[str, list[str]] = defaultdict(list)  # method -> "lost" | "500" | error
        self.channels: dict[str, dict[str, Json]] = defaultdict(dict, C1={}, C2={})
        self.threads: dict[tuple[str, str], list[Json]] = defaultdict(list)
        self.posted_at: dict[str, float] = {}
        self.calls: list[tuple[str, Json]] = []
        self.refusals: list[tuple[str, str]] = []
        self.throttled = 0
        self.private: list[Json] = []  # ephemeral messages and answers to slash commands
        self.homes: dict[str, Json] = {}
        self.files: dict[str, Json] = {}
        self.contents: dict[str, bytes] = {}
        self.sockets: list[web.WebSocketResponse] = []
        self.connections = 0
        self._acks: dict[str, asyncio.Future[Json]] = {}
        self._buckets: dict[str, Bucket] = {}
        self._sending: set[asyncio.Task[None]] = set()
        self._ids = itertools.count(1)
        self._last_ts = 0

    def routes(self, router: web.UrlDispatcher) -> None:
        router.add_route("*", "/api/{method}", self._api)
        router.add_get("/socket", self._socket)
        router.add_post("/upload/{id}", self._upload)
        router.add_get("/files/{id}/{name:.*}", self._download)
        router.add_post("/respond", self._respond)

    async def close(self) -> None:
        for task in self._sending:
            task.cancel()
        await super().close()

    # What people do. Text is given as Slack sends it: &amp;, <@U2>, <url|label>.

    def say(self, text: str, channel: str = "C1", user: str = "U1", **fields: Any) -> str:
        message = self.store(channel, {"user": user, "text": text, **fields})
        self.announce(channel, message)
        if f"<@{BOT_USER}>" in text and not channel.startswith("D"):
            self.event({**message, "type": "app_mention", "channel": channel})
        return message["ts"]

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
        if message.get("thread_ts"):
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
        for message in reversed(self.threads[channel, root]):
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

    # Socket Mode

    def _send(self, kind: str, payload: Json) -> None:
        task = asyncio.create_task(self._deliver(kind, json.loads(json.dumps(payload))))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    async def _deliver(self, kind: str, payload: Json) -> None:
        """Slack's three retries, 3 s apart here where Slack takes up to five minutes."""
        for attempt in range(4 if kind == "events_api" and self.retry_events else 1):
            number = next(self._ids)
            ack = self._acks[f"e{number}"] = asyncio.get_running_loop().create_future()
            envelope = {
                "envelope_id": f"e{number}",
                "type": kind,
                "payload": payload,
                "accepts_response_payload": kind != "events_api",
                "retry_attempt": attempt,
                "retry_reason": "timeout" if attempt else "",
            }
            try:
                if self.sockets:
                    await self.sockets[number % len(self.sockets)].send_json(envelope)
                answer = await asyncio.wait_for(ack, 3)
            except (TimeoutError, ConnectionError):
                continue
            finally:
                del self._acks[f"e{number}"]
            if answer.get("payload"):
                self.private.append(answer["payload"])
            return

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(socket)
        self.connections += 1
        try:
            await socket.send_json(
                {
                    "type": "hello",
                    "num_connections": len(self.sockets),
                    "connection_info": {"app_id": APP},
                }
            )
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT:
                    answer = json.loads(frame.data)
                    ack = self._acks.get(answer.get("envelope_id"))
                    if ack and not ack.done():
                        ack.set_result(answer)
        finally:
            self.sockets.remove(socket)
        return socket

    # Web API

    async def _api(self, request: web.Request) -> web.Response:
        method, args = request.match_info["method"], await self._arguments(request)
        fault = self.faults[method].pop(0) if self.faults[method] else None
        if self.down or fault == "500":
            return web.Response(status=503, text="upstream unavailable")
        if seconds := self._retry_after(method, args):
            self.throttled += 1
            return web.json_response(
                {"ok": False, "error": "ratelimited"},
                status=429,
                headers={"Retry-After": str(seconds)},
            )
        if fault not in (None, "lost"):
            return web.json_response({"ok": False, "error": fault})
        try:
            self._authorise(method, args, request)
            handler = getattr(self, "api_" + method.replace(".", "_"), None)
            if not handler and method not in ACCEPTED_AS_IS:
                raise Refusal(
                    "not_authorized" if method.endswith(".setStatus") else "unknown_method"
                )
            answer = {"ok": True, **(handler(args) if handler else {})}
            self.calls.append((method, args))
        except Refusal as refusal:
            self.refusals.append((method, str(refusal)))
            answer = {"ok": False, "error": str(refusal)}
        if fault == "lost" and request.transport:  # done, but the caller never hears so
            request.transport.abort()
        return web.json_response(answer, headers={"x-oauth-scopes": ",".join(self._scopes())})

    async def _arguments(self, request: web.Request) -> Json:
        args: Json = dict(request.query)
        if request.content_type == "application/json" and request.can_read_body:
            args.update(await request.json())
        else:
            args.update(await request.post())
        for name in ("blocks", "metadata", "files", "view"):
            if isinstance(args.get(name), str):
                args[name] = json.loads(args[name])
        return args

    def _scopes(self) -> list[str]:
        return self.manifest["oauth_config"]["scopes"]["bot"] if self.manifest else []

    def _authorise(self, method: str, args: Json, request: web.Request) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or args.get(
            "token"
        )
        if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
            raise Refusal("invalid_auth")
        kind = "im" if str(args.get("channel", "")).startswith("D") else "channels"
        if (
            self.manifest
            and method in SCOPES
            and SCOPES[method].format(kind=kind) not in self._scopes()
        ):
            raise Refusal("missing_scope")

    def _retry_after(self, method: str, args: Json) -> int:
        if not self.limits or method not in PER_MINUTE:
            return 0
        if method == "chat.postMessage":
            if seconds := self._buckets.setdefault(args["channel"], Bucket(12, 1)).wait():
                return seconds
        rate = PER_MINUTE[method]
        return self._buckets.setdefault(method, Bucket(rate, rate / 60)).wait()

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

    async def _upload(self, request: web.Request) -> web.Response:
        self.contents[request.match_info["id"]] = await request.read()
        return web.Response(text="OK")

    async def _download(self, request: web.Request) -> web.Response:
        allowed = not self.manifest or "files:read" in self._scopes()
        if not allowed or request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<html>Sign in to Slack</html>", content_type="text/html")
        file_id = request.match_info["id"]
        return web.Response(
            body=self.contents[file_id], content_type=self.files[file_id]["mimetype"]
        )

    async def _respond(self, request: web.Request) -> web.Response:
        self.private.append(await request.json())
        return web.Response(text="ok")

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
        }

    def _ts(self) -> str:
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06d}"

    @staticmethod
    def _team_of(user: str) -> str:
        return "TOTHER" if user == "UOUT" else TEAM

    @staticmethod
    def _yes(value: Any) -> bool:
        return value in (True, 1, "1", "true", "True")
