"""A Slack workspace on loopback: the Web API, Socket Mode, and what people do in it.

Channels whose id starts with D are direct messages; CGENERAL is the general channel and CSHARED
a Slack Connect one. UGUEST is a guest and UOUT belongs to another organisation.
"""

import json
import time
from collections import defaultdict
from email.utils import formatdate

from aiohttp import web

from tests.standins.slack_people import People
from tests.standins.slack_rules import PER_MINUTE, SCOPES, Bucket, Json, Refusal
from tests.standins.slack_socket import APP
from tests.standins.slack_workspace import BOT, BOT_USER, TEAM

__all__ = ["APP", "APP_TOKEN", "BOT", "BOT_TOKEN", "BOT_USER", "TEAM", "Slack"]

BOT_TOKEN, APP_TOKEN = "xoxb-test-bot-token", "xapp-test-app-token"
ACCEPTED_AS_IS = {"views.open", "views.update", "reactions.remove", "conversations.join"}


class Slack(People):
    """The HTTP side: tokens, scopes, rate limits, faults and file transfers."""

    def __init__(self, manifest: Json | None = None) -> None:
        """With a manifest, only its events are sent and only its scopes are granted."""
        super().__init__(manifest)
        self.limits = True
        self.down = False
        self.faults: dict[str, list[str]] = defaultdict(list)  # "lost", "429", "500" or an error
        self.barred: dict[str, str] = {}  # channel -> the error for every call that names it
        self.calls: list[tuple[str, Json]] = []
        self.refusals: list[tuple[str, str]] = []
        self.throttled = 0
        self._buckets: dict[str, Bucket] = {}

    def routes(self, router: web.UrlDispatcher) -> None:
        super().routes(router)
        router.add_route("*", "/api/{method}", self._api)
        router.add_post("/upload/{id}", self._upload)
        router.add_get("/files/{id}/{name:.*}", self._download)
        router.add_post("/respond", self._respond)

    async def _api(self, request: web.Request) -> web.Response:
        method, args = request.match_info["method"], await self._arguments(request)
        fault = self.faults[method].pop(0) if self.faults[method] else None
        fault = fault or self.barred.get(args.get("channel"))
        if self.down or fault == "500":
            return web.Response(status=503, text="upstream unavailable")
        if seconds := 1 if fault == "429" else self._retry_after(method, args):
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
        date = formatdate(time.time() + self.ahead, usegmt=True)
        headers = {"x-oauth-scopes": ",".join(self._scopes()), "Date": date}
        return web.json_response(answer, headers=headers)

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
        if method == "chat.postMessage" and (
            seconds := self._buckets.setdefault(args["channel"], Bucket(12, 1)).wait()
        ):
            return seconds
        rate = PER_MINUTE[method]
        return self._buckets.setdefault(method, Bucket(rate, rate / 60)).wait()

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
