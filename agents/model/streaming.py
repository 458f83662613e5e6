"""One streamed call, whichever API carries it."""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Set
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import ClassVar

import httpx2
from openai import AsyncOpenAI, RequestOptions, Timeout, omit

from agents.model.calls import Json, Message, Request, Usage
from agents.model.errors import Unavailable
from agents.model.failures import WIRE_ERRORS, Unsupported, classify, explain, never_started
from agents.model.replies import tidy

# In the middle of a sentence no model thinks, so a stall shows in this share of the time-out.
MID_TEXT = 0.2
# So many streams at a time read so many events. More would lengthen each round of the event loop,
# and a stop takes several rounds.
READERS, EVENTS = 4, 16
LARGEST_EVENT = 2**25  # bytes; the Responses API's last one repeats the whole reply
ENDING_SECONDS = 0.1
NO_IMAGES = "[An image is left out here: the model server does not accept it.]"


class Exchange(ABC):
    """One request in an API's words, and the reading of its reply."""

    path: ClassVar[str]

    def __init__(self, request: Request, allowance: int, usage: Usage) -> None:
        self.request = request
        self.allowance = allowance
        self.usage = usage

    @abstractmethod
    def body(self, unsupported: Set[str]) -> Json: ...

    @abstractmethod
    def read(self, event: Json) -> bool:
        """Take in an event, and say whether the next is due at once."""

    @abstractmethod
    def reply(self) -> Message | None:
        """The reply once the stream has ended; None if it ended too soon."""

    def count(self, output: str) -> None:
        self.usage.received += len(output.encode(errors="surrogatepass"))


class ServerModel:
    def __init__(self, client: AsyncOpenAI, name: str, api: type[Exchange]) -> None:
        self.name = name
        self._client = client
        self._api = api
        # The SDK would parse a relative one three times a call.
        self._url = str(client.base_url).rstrip("/") + api.path
        # And it would deep-copy the default of each option that is left out.
        self._options: RequestOptions = {
            "headers": {"X-Stainless-Retry-Count": omit, "X-Stainless-Read-Timeout": omit},
            "max_retries": client.max_retries,
            "timeout": client.timeout,
            "security": {"bearer_auth": True},
        }
        self._unsupported: set[str] = set()
        self._readers = asyncio.Semaphore(READERS)
        silence = client.timeout.read if isinstance(client.timeout, Timeout) else client.timeout
        self._stall = silence and silence * MID_TEXT

    async def complete(self, request: Request, allowance: int, usage: Usage) -> Message:
        unsupported = set(self._unsupported)
        while True:
            try:
                reply = await self._stream(self._api(request, allowance, usage), unsupported)
            except Unsupported as error:
                if usage.received or error.feature in unsupported:
                    raise
                unsupported.add(error.feature)
                if error.feature == "images":
                    plain = (message.without_images(NO_IMAGES) for message in request.messages)
                    request = replace(request, messages=tuple(plain))
            else:
                self._unsupported |= unsupported - {"images"}  # one bad image condemns no others
                return reply

    async def close(self) -> None:
        await self._client.close()

    async def _stream(self, exchange: Exchange, unsupported: Set[str]) -> Message:
        body = {"model": self.name, "stream": True, **exchange.body(unsupported)}
        exchange.usage.refused = False
        try:
            # The typed methods would build a pydantic model for each event, at several times the
            # CPU, and import all their types in the first call.
            response = await self._client.post(
                self._url,
                content=json.dumps(body, ensure_ascii=False).encode(errors="replace"),
                cast_to=httpx2.Response,
                options=self._options,
                stream=True,
            )
            assert isinstance(response, httpx2.Response)
            async with aclosing(response):
                await self._read(response, exchange)
            reply = exchange.reply()
        except WIRE_ERRORS as error:
            exchange.usage.refused = never_started(error)
            raise classify(error) from None
        if reply is None:
            raise Unavailable("The model's reply broke off before its end.")
        return tidy(reply, structured=exchange.request.schema is not None)

    async def _read(self, response: httpx2.Response, exchange: Exchange) -> None:
        response.headers["content-type"] = "text/event-stream"  # which not every proxy says
        events = aiter(httpx2.EventSource(response, LARGEST_EVENT))
        loop, count = asyncio.get_running_loop(), 0
        async with asyncio.timeout(None) as timer:
            async for event in events:
                if event.data.startswith("[DONE]"):
                    break
                if not event.data:  # a proxy's ping, which says nothing of the model
                    continue
                more_is_due = _take(event.data, exchange)
                if (count := count + 1) % EVENTS == 0 and not exchange.request.steered:
                    timer.reschedule(None)
                    await self._wait_turn(exchange.usage)
                if not (more_is_due and self._stall):
                    timer.reschedule(None)
                elif (timer.when() or 0) < loop.time() + self._stall:  # not for every token
                    timer.reschedule(loop.time() + self._stall * 1.1)
        exchange.usage.behind = 0
        with suppress(*WIRE_ERRORS):  # only a connection that was read to its end is used again
            async with asyncio.timeout(ENDING_SECONDS):
                await anext(events, None)

    async def _wait_turn(self, usage: Usage) -> None:
        began = time.monotonic()
        try:
            async with self._readers:
                await asyncio.sleep(0)
        finally:
            usage.behind += time.monotonic() - began


def _take(data: str, exchange: Exchange) -> bool:
    event: Json = json.loads(data)
    if error := event.get("error"):
        raise explain(error)
    return exchange.read(event)
