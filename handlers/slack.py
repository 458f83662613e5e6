"""Slack's Web API, paced, with its failures sorted into two kinds."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Hashable
from dataclasses import dataclass
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from agents.gate import Gate
from handlers.pacing import Pace

Json = dict[str, Any]

TIMEOUT_SECONDS = 15
NO_UNFURLS = {"unfurl_links": False, "unfurl_media": False}
_PER_MINUTE = {"users.info": 100, "chat.postEphemeral": 100}  # 50 for the other methods
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}


class SlackRefused(Exception):
    """Slack did not do it, and says why."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code
        self.bad_token = code in _BAD_TOKEN  # and so it says nothing of this call or its channel


class SlackUnsure(Exception):
    """Slack may or may not have done it."""


class _Limited(Exception):
    def __init__(self, retry_after: float) -> None:
        self.retry_after = retry_after


@dataclass(frozen=True, slots=True)
class _Lane:
    gate: Gate
    pace: Pace


class Slack:
    def __init__(self, session: aiohttp.ClientSession, token: str, url: str) -> None:
        # The SDK's own retries would post twice when a connection drops.
        self.client = AsyncWebClient(token, url, session=session, retry_handlers=[])
        self._session = session
        self.may_send: Callable[[], bool] = lambda: True
        self._posts = Pace(300)
        self._lanes = {"chat.update": _Lane(Gate(4), Pace(50, burst=35))}

    async def call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """One attempt, though it waits out rate limits."""
        if method not in self._lanes:
            self._lanes[method] = _Lane(Gate(8), Pace(_PER_MINUTE.get(method, 50)))
        lane = self._lanes[method]
        async with lane.gate.turn(arguments.get("channel")):
            while True:
                await lane.pace.wait()
                try:
                    return await self._send(method, arguments)
                except _Limited as limited:
                    lane.pace.refused(limited.retry_after)

    async def insist(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """For a call that does no harm if it is made twice."""
        for seconds in (0.2, 1):
            try:
                return await self.call(method, **arguments)
            except SlackUnsure:
                await asyncio.sleep(seconds)
        return await self.call(method, **arguments)

    async def listing(self, method: str, key: str, **arguments: Any) -> AsyncIterator[Json]:
        while True:
            page = await self.insist(method, limit=200, **arguments)
            for item in page[key]:
                yield item
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return
            arguments["cursor"] = cursor

    async def thread(self, channel: str, ts: str) -> list[Json]:
        """The root and its replies, oldest first."""
        arguments = {"channel": channel, "ts": ts, "include_all_metadata": True}
        listing = self.listing("conversations.replies", "messages", **arguments)
        return list({message["ts"]: message async for message in listing}.values())

    async def post(
        self, channel: str, *, owner: Hashable = None, urgent: bool = False, **message: Any
    ) -> AsyncSlackResponse:
        """Each channel has its own lane, in which owners take turns."""
        lane = self._channel_lane(channel)
        arguments = {"channel": channel, **message, **NO_UNFURLS}
        async with lane.gate.turn(owner, urgent=urgent):
            while True:
                await lane.pace.wait()
                await self._posts.wait(urgent=urgent)
                try:
                    return await self._send("chat.postMessage", arguments)
                except _Limited as limited:
                    # A 429 does not say which limit it means. In doubt, hold up no other channel.
                    workspace = self._posts.in_burst and not lane.pace.in_burst
                    (self._posts if workspace else lane.pace).refused(limited.retry_after)

    async def transfer(self, method: str, url: URL | str, **options: Any) -> aiohttp.ClientResponse:
        """For a file, through the SDK's proxy. `trust_env` would cost each request two threads."""
        return await self._session.request(method, url, proxy=self.client.proxy, **options)

    def hurry(self, channel: str, owner: Hashable) -> None:
        self._channel_lane(channel).gate.hurry(owner)

    def _channel_lane(self, channel: str) -> _Lane:
        if channel not in self._lanes:
            self._lanes[channel] = _Lane(Gate(2), Pace(60))
            self._lanes[channel].gate.narrow(1)
        return self._lanes[channel]

    async def _send(self, method: str, arguments: Json) -> AsyncSlackResponse:
        if not self.may_send():
            raise SlackUnsure("another process posts now")
        given = {name: value for name, value in arguments.items() if value is not None}
        # Only the methods that write accept JSON.
        body: Json = {"json" if method.startswith(("chat.", "views.")) else "params": given}
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await self.client.api_call(method, **body)
        except SlackApiError as error:
            raise _sorted(error.response) from None
        except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError) as error:
            raise SlackUnsure(type(error).__name__) from None


def _sorted(response: Any) -> Exception:
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if code == "ratelimited" or getattr(response, "status_code", None) == 429:
        headers = {name.lower(): value for name, value in response.headers.items()}
        return _Limited(float(headers.get("retry-after", 1)))
    return SlackRefused(code) if code and code not in _PASSING else SlackUnsure(code or "no answer")
