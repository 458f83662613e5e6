"""Socket Mode: envelopes, their acknowledgements and Slack's retries."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Iterator

from aiohttp import web

from tests.standins.server import Server
from tests.standins.slack_rules import Json

APP = "A1"


class SocketMode(Server):
    def __init__(self) -> None:
        self.retry_events = True
        self._withheld: list[Json] | None = None
        self.private: list[Json] = []  # ephemeral messages and answers to slash commands
        self.sockets: list[web.WebSocketResponse] = []
        self.connections = 0
        self._acks: dict[str, asyncio.Future[Json]] = {}
        self._sending: set[asyncio.Task[None]] = set()
        self._ids = itertools.count(1)

    @property
    def unacknowledged(self) -> int:
        return len(self._sending)

    def routes(self, router: web.UrlDispatcher) -> None:
        router.add_get("/socket", self._socket)

    async def close(self) -> None:
        for task in self._sending:
            task.cancel()
        await super().close()

    @contextlib.contextmanager
    def withholding(self) -> Iterator[list[Json]]:
        """Events are not sent meanwhile, but listed: to be lost, or given to `send` later."""
        self._withheld = []
        yield self._withheld
        self._withheld = None

    async def send(self, *events: Json) -> None:
        """Each is acknowledged before the next is sent."""
        for event in events:
            await self._deliver("events_api", event)

    async def hang_up(self) -> None:
        for socket in list(self.sockets):
            await socket.close()

    def _send(self, kind: str, payload: Json) -> None:
        if kind == "events_api" and self._withheld is not None:
            self._withheld.append(json.loads(json.dumps(payload)))
            return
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
