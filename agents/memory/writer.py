"""The background job that brings the index up to date with the `memories` table."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from agents.memory import rows
from agents.memory.embedders import Embedder
from agents.memory.eraser import Eraser
from agents.memory.health import EMBED_SECONDS, Health
from agents.memory.index import FLOAT_BYTES, Index, Key, Refused, Space, Vector
from agents.memory.rows import Unindexed
from agents.model.errors import Overflow, RateLimited
from agents.runs.database import Database

BATCH = 64
PAUSE = 0.1  # between rounds, so that a busy process writes in batches
LOOKS = 10  # in each `retry`, for what other processes have added and what anyone has erased
REFUSED_RETRIES = 30  # a refused channel sits out this many, as each costs an embedding
ONE_TEXT = (
    "The embedding model refused a text, which will not be recalled. If that happens often, "
    "change TASKTHREAD_EMBEDDING_MODEL."
)


class Writer:
    def __init__(
        self, database: Database, embedder: Embedder, index: Index, health: Health, retry: float
    ) -> None:
        self._database = database
        self._embedder = embedder
        self._index = index
        self._health = health
        self._retry = retry
        self._eraser = Eraser(database, index, health, retry)
        self._erased = 0.0
        self._woken = asyncio.Event()
        self._finishing = asyncio.Event()
        # What failed is set aside, so that it blocks nothing, and tried again each `retry`.
        self._channels_aside: dict[str, float] = {}  # and not before this time
        self._rows_aside: set[int] = set()
        self._rows_refused: set[int] = set()  # until a restart
        self._retried = time.monotonic()

    def wake(self) -> None:
        self._woken.set()

    def finish(self) -> None:
        """Make `run` return after one more round."""
        self._finishing.set()
        self._woken.set()

    async def run(self) -> None:
        while True:
            await self._health.up.wait()
            last = self._finishing.is_set()
            self._woken.clear()
            try:
                await self._round()
            except Exception as error:
                self._health.fail(error)
            if last:
                return
            await _wait(self._woken, self._retry / LOOKS)
            await _wait(self._finishing, PAUSE)

    async def _round(self) -> None:
        while space := self._health.space:
            if time.monotonic() - self._erased >= self._retry / LOOKS or self._finishing.is_set():
                await self._eraser.catch_up(space)
                self._erased = time.monotonic()
            if time.monotonic() - self._retried >= self._retry:
                await self._try_again(space)
            channels = list(self._channels_aside)
            batch = await self._database.run(
                partial(
                    rows.backlog,
                    label=space.label,
                    skip=self._skipped(),
                    skip_channels=channels,
                    limit=BATCH,
                )
            )
            await self._write(space, batch)
            if len(batch) < BATCH:
                return

    async def _try_again(self, space: Space) -> None:
        """With one text for each channel: embedding its whole backlog every time would cost."""
        self._retried = time.monotonic()
        self._rows_aside.clear()
        first = partial(rows.first_of, label=space.label, skip=self._skipped())
        channels = [name for name, due in self._channels_aside.items() if due <= self._retried]
        for channel in channels:
            del self._channels_aside[channel]
        found = await asyncio.gather(
            *(self._database.run(partial(first, channel=channel)) for channel in channels)
        )
        await self._write(space, [row for some in found for row in some])

    def _skipped(self) -> list[int]:
        return [*self._rows_aside, *self._rows_refused]

    async def _write(self, space: Space, batch: list[Unindexed]) -> None:
        channels: dict[str, dict[Key, Vector]] = defaultdict(dict)
        for row, vector in await self._embed(batch):
            if len(vector) != space.dimension * FLOAT_BYTES:
                raise ValueError("the server has put another model behind this name")
            channels[row.channel][row.key] = vector
        added = await asyncio.gather(*(self._add(space, *item) for item in channels.items()))
        if ids := [key.id for keys in added for key in keys]:
            await self._database.run(lambda sql: rows.mark(sql, space.label, ids))
            self._health.succeed()

    async def _embed(self, batch: list[Unindexed]) -> list[tuple[Unindexed, Vector]]:
        if not batch:
            return []
        try:
            async with asyncio.timeout(EMBED_SECONDS):
                vectors = await self._embedder.embed([row.text for row in batch])
            return list(zip(batch, vectors, strict=True))
        except RateLimited:
            raise
        except Exception as error:
            async with asyncio.timeout(EMBED_SECONDS):
                await self._embedder.probe()  # if this works, the fault lies in the batch
            if half := len(batch) // 2:
                return await self._embed(batch[:half]) + await self._embed(batch[half:])
            refused = isinstance(error, Refused | Overflow)
            (self._rows_refused if refused else self._rows_aside).add(batch[0].key.id)
            self._health.report(Refused(ONE_TEXT) if refused else error)
            return []

    async def _add(self, space: Space, channel: str, vectors: dict[Key, Vector]) -> list[Key]:
        try:
            await self._index.add(space, channel, vectors)
        except Refused as error:
            self._channels_aside[channel] = time.monotonic() + REFUSED_RETRIES * self._retry
            self._health.report(error)
        except Exception as error:
            self._channels_aside[channel] = 0
            self._health.fail(error)
        else:
            return list(vectors)
        return []


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
