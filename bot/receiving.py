"""How Slack's events get in: over Socket Mode, or by HTTP."""

import asyncio
import contextlib
import heapq
import itertools
import logging
import re
from contextlib import AsyncExitStack
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from agents.runs.scheduler import Scheduler
from bot import monitor
from bot.settings import SetupError
from handlers.catch_up import CatchUp

HTTP_PATH = "/slack/events"
HTTP_CATCH_UP_SECONDS = 240
FRAMES_AT_ONCE, PAUSE_SECONDS = 16, 0.003
# Only the order depends on this, so a false match does no harm.
_MAY_STOP = re.compile(r'"(reaction_added|block_actions|slash_commands|thread_ts|message_deleted)"')


class Frames(asyncio.Queue[str]):
    """What the socket has read. The SDK would parse a whole flood before the stop that follows."""

    def _init(self, maxsize: int) -> None:
        self._queue: list[tuple[bool, int, str]] = []
        self._numbers = itertools.count()
        self._taken = 0

    def _put(self, frame: str) -> None:
        heapq.heappush(self._queue, (not _MAY_STOP.search(frame), next(self._numbers), frame))

    def _get(self) -> str:
        return heapq.heappop(self._queue)[-1]

    async def get(self) -> str:
        self._taken = self._taken + 1 if self._queue else 1
        if self._taken % FRAMES_AT_ONCE == 0:
            await asyncio.sleep(PAUSE_SECONDS)  # for the socket, and for the database's thread
        return await super().get()


class _Handler(AsyncSocketModeHandler):
    async def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        """Most events are our own replies coming back, which Bolt would take long to ignore."""
        event = req.payload.get("event", {})
        if event.get("type") == "message" and event.get("bot_id") and "subtype" not in event:
            await client.send_socket_mode_response({"envelope_id": req.envelope_id})
        else:
            await super().handle(client, req)


async def by_socket(
    bolt: AsyncApp, catch_up: CatchUp, token: str, url: str, stack: AsyncExitStack
) -> monitor.Check:
    """Returns whether the socket is open."""
    socket = _Handler(bolt, token, logging.getLogger("slack_sdk"), ping_interval=5).client
    socket.wss_uri, socket.message_queue = url, Frames()

    async def on_frame(_: object, frame: dict[str, Any], raw: str | None) -> None:
        if frame.get("type") == "hello":
            catch_up.request()

    async def is_open() -> bool:
        if not (connected := await socket.is_connected()):
            socket.wss_uri = None  # the SDK would retry an expired address for ever
        return connected

    async def hang_up() -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(socket.close(), 1)
        await socket.aiohttp_client_session.close()

    socket.message_listeners.append(on_frame)
    stack.push_async_callback(hang_up)
    await socket.connect()
    return is_open


async def by_http(
    bolt: AsyncApp, catch_up: CatchUp, address: str, scheduler: Scheduler, stack: AsyncExitStack
) -> None:
    try:
        await monitor.listen(bolt.web_app(HTTP_PATH), address, stack)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {address} ({error.strerror}). Set TASKTHREAD_HTTP_ADDRESS."
        ) from None

    async def look_back() -> None:
        """No lost connection tells us when Slack could not get through."""
        catch_up.request()

    scheduler.every(HTTP_CATCH_UP_SECONDS, look_back, now=True)
