"""Each channel's memory: recall for runs, and a writer behind it that no run waits for."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection

from agents.memory import ranking, rows
from agents.memory.batching import Batcher
from agents.memory.embedders import Embedder
from agents.memory.health import Health
from agents.memory.index import Hit, Index, Search, Stamp
from agents.memory.ranking import FOUND, SKILLS, TOOLS, Shelf
from agents.memory.rows import NO_RUN
from agents.memory.writer import Writer
from agents.runs.database import Database

CANDIDATES = 24  # an index also returns what was deleted or hidden, or is another database's
CLOSE_SECONDS = 1.5


class Memory:
    def __init__(
        self,
        database: Database,
        embedder: Embedder,
        index: Index,
        *,
        timeout: float = 1.5,
        retry: float = 10,
    ) -> None:
        """A recall waits `timeout` seconds at most; failed writes go again every `retry`."""
        self.description = f"Memory: {index.description}, with embeddings from {embedder.name}"
        self._database = database
        self._embedder = embedder
        self._index = index
        self._timeout = timeout
        self._retry = retry
        self._health = Health()
        self._batcher = Batcher(embedder, timeout)
        self._writer = Writer(database, embedder, index, self._health, retry)
        self._watching: asyncio.Task[None] | None = None
        self._writing: asyncio.Task[None] | None = None
        # A slow service passes its probe, and must not cost the same run a second time-out.
        self._delayed_runs: deque[int] = deque(maxlen=4096)

    async def start(self) -> None:
        """Get ready to recall. Every process does."""
        watch = self._health.watch(self._embedder, self._index, self._retry)
        self._watching = asyncio.create_task(watch)

    async def write(self) -> None:
        """Add and delete vectors until cancelled or closed. One process at a time does."""
        self._writing = asyncio.current_task()
        await self._writer.run()

    def wake(self) -> None:
        """Call after committing new rows. Without it, the writer finds them within a second."""
        self._writer.wake()

    async def finish(self) -> None:
        """Give `write` a moment for a last round. The rest is written after the next start."""
        self._writer.finish()
        if self._writing and not self._writing.done():
            await asyncio.wait([self._writing], timeout=CLOSE_SECONDS if self._health.space else 0)

    async def close(self) -> None:
        await self.finish()
        for task in filter(None, (self._writing, self._watching)):
            task.cancel()
            await asyncio.wait([task])
        await self._batcher.close()
        await self._index.close()

    async def recall(
        self, channel: str, queries: Sequence[str], exclude_run: int
    ) -> list[tuple[int, ...]]:
        """For each query, the ids of other runs' closest entries. An outage gives none."""
        stock = await self._database.run(lambda sql: rows.survey(sql, channel, exclude_run))
        stocked = {FOUND: stock.findings, SKILLS: stock.skills, TOOLS: stock.tools > TOOLS.most}
        shelves = [shelf for shelf, wanted in stocked.items() if wanted]
        if queries and shelves and exclude_run not in self._delayed_runs:
            with suppress(_Unavailable):
                return await self._find(channel, queries, exclude_run, shelves, stock.stamp)
        return [() for _ in queries]

    async def search(self, channel: str, query: str, shelf: Shelf) -> tuple[int, ...] | None:
        """For a person. None during an outage."""
        stock = await self._database.run(lambda sql: rows.survey(sql, channel, NO_RUN))
        with suppress(_Unavailable):
            return (await self._find(channel, [query], NO_RUN, [shelf], stock.stamp))[0]
        return None

    async def _find(
        self, channel: str, queries: Sequence[str], run: int, shelves: list[Shelf], stamp: Stamp
    ) -> list[tuple[int, ...]]:
        try:
            async with asyncio.timeout(self._timeout):
                await self._health.probed.wait()
                if not (space := self._health.space):
                    raise _Unavailable
                vectors = await self._batcher.embed(queries)
                searches = (
                    Search(vectors, shelf.kinds, run, max(CANDIDATES, 3 * shelf.most), stamp)
                    for shelf in shelves
                )
                found = await self._index.search(space, channel, list(searches))
        except _Unavailable:
            raise
        except Exception as error:
            if isinstance(error, TimeoutError):
                self._delayed_runs.append(run)
            self._health.fail(error)
            raise _Unavailable from None
        self._health.succeed()
        close = {
            shelf: [self._related(hits) if shelf.related_only else hits for hits in each]
            for shelf, each in zip(shelves, found, strict=True)
        }
        if not (close := {shelf: each for shelf, each in close.items() if any(each)}):
            return [() for _ in queries]

        def choose(sql: Connection) -> list[list[list[int]]]:
            return [ranking.choose(sql, space.label, channel, *item) for item in close.items()]

        chosen = zip(*await self._database.run(choose), strict=True)
        return [tuple(id for ids in by_shelf for id in ids) for by_shelf in chosen]

    def _related(self, hits: list[Hit]) -> list[Hit]:
        return [hit for hit in hits if hit.score > self._embedder.threshold]


class _Unavailable(Exception):
    pass
