"""Each channel's memory: recall for runs, and a writer behind it that no run waits for."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from agents.memory import rows
from agents.memory.batching import Batcher
from agents.memory.embedders import Embedder
from agents.memory.health import Health
from agents.memory.index import Index
from agents.memory.writer import Writer
from agents.runs.database import Database

RECALLED = 4
CANDIDATES = 24  # an index also returns what was deleted, or is another database's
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
        self._health = Health()
        self._batcher = Batcher(embedder, timeout)
        self._writer = Writer(database, embedder, index, self._health, retry)
        self._writing: asyncio.Task[None] | None = None
        # A slow service passes its probe, and must not cost the same run a second time-out.
        self._delayed_runs: deque[int] = deque(maxlen=4096)

    async def start(self) -> None:
        self._writing = asyncio.create_task(self._writer.run())

    def wake(self) -> None:
        """Call after committing new rows."""
        self._writer.wake()

    async def close(self) -> None:
        """What is not written by then is written after the next start."""
        self._writer.finish()
        if self._writing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._writing, CLOSE_SECONDS)
        await self._batcher.close()
        await self._index.close()

    async def recall(
        self, channel: str, queries: Sequence[str], exclude_run: int
    ) -> list[tuple[int, ...]]:
        """For each query, the ids of the closest memories of other runs. Never raises."""
        down = self._health.probed.is_set() and not self._health.space
        if queries and not down and exclude_run not in self._delayed_runs:
            try:
                if found := await self._recall(channel, queries, exclude_run):
                    return found
            except Exception as error:
                if isinstance(error, TimeoutError):
                    self._delayed_runs.append(exclude_run)
                self._health.fail(error)
                self._health.probed.set()
                self._writer.wake()
        return [() for _ in queries]

    async def _recall(
        self, channel: str, queries: Sequence[str], exclude_run: int
    ) -> list[tuple[int, ...]] | None:
        if not await self._database.run(lambda sql: rows.any_besides(sql, channel, exclude_run)):
            return None
        async with asyncio.timeout(self._timeout):
            await self._health.probed.wait()
            if not (space := self._health.space):
                return None
            vectors = await self._batcher.embed(queries)
            found = await self._index.search(space, channel, vectors, exclude_run, CANDIDATES)
        self._health.succeed()
        close = [[hit for hit in hits if hit.score > self._embedder.threshold] for hits in found]
        if not (ids := list({hit.key.id for hits in close for hit in hits})):
            return None
        real = await self._database.run(lambda sql: rows.current(sql, space.label, channel, ids))
        return [tuple(hit.key.id for hit in hits if hit.key in real)[:RECALLED] for hits in close]
