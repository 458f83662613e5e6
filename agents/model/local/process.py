"""The parent's end of the worker process."""

import asyncio
import itertools
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Self

from agents.model.calls import Json, Usage
from agents.model.errors import CutOff, Declined, NeedsOperator, Overflow
from agents.model.local.prompt import LocalModelError, Prompt

DIED = (
    "The local model's process ended, most likely for lack of memory. "
    "It takes 6 to 10 GB: free that much and start again."
)


class ModelProcess:
    def __init__(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdin and child.stdout
        self._child, self._orders, self._events = child, child.stdin, child.stdout
        self._numbers = itertools.count()
        self._jobs: dict[int, asyncio.Queue[Json]] = {}
        self._router: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls, command: Sequence[str]) -> Self:
        pipe = asyncio.subprocess.PIPE
        # In a session of its own, the child does not hear the terminal's Ctrl-C.
        self = cls(
            await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, start_new_session=True
            )
        )
        try:
            greeting = json.loads(await self._events.readline() or "{}")
            if not greeting.get("ready"):
                raise LocalModelError(greeting.get("error", DIED))
        except BaseException:
            await self.close()
            raise
        self._router = asyncio.create_task(self._route())
        return self

    async def stream(self, prompt: Prompt, usage: Usage) -> AsyncGenerator[str]:
        """The reply, token by token. Closing the generator ends the generation."""
        if not self._router or self._router.done():
            raise NeedsOperator(DIED)
        job = next(self._numbers)
        events = self._jobs[job] = asyncio.Queue()
        self._send(job=job, prompt=asdict(prompt))
        try:
            while "end" not in (event := await events.get()):
                usage.tokens_in = (usage.tokens_in or 0) + event.get("tokens_in", 0)
                if "text" in event:
                    usage.tokens_out = (usage.tokens_out or 0) + 1
                    usage.received += len(event["text"].encode())
                    yield event["text"]
        finally:
            del self._jobs[job]
            self._send(job=job)
        match event["end"]:
            case "overflow":
                usage.refused = not usage.tokens_in
                raise Overflow(
                    f"A prompt of {event['size']:,} tokens leaves no room for a reply in the "
                    f"local model's window of {event['window']:,}."
                )
            case "length":
                raise CutOff("The local model's reply reached its length limit.")
            case "died":
                raise NeedsOperator(DIED)
            case "error":
                raise Declined(f"The local model failed on this request ({event.get('cause')}).")

    async def close(self) -> None:
        self._orders.close()
        with suppress(ProcessLookupError):
            self._child.kill()
        await self._child.wait()
        if self._router:
            await self._router

    def _send(self, **order: object) -> None:
        if not self._orders.is_closing():
            self._orders.write(json.dumps(order).encode() + b"\n")

    async def _route(self) -> None:
        try:
            async for line in self._events:
                event = json.loads(line)
                if event["job"] in self._jobs:
                    self._jobs[event["job"]].put_nowait(event)
        finally:
            for events in self._jobs.values():
                events.put_nowait({"end": "died"})
