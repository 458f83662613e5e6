"""The default store: vectors beside their text in SQL, searched from a cache in NumPy."""

import asyncio
import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from agents.memory import rows
from agents.memory.index import Hit, Key, Space, Vector
from agents.runs.database import Database

if TYPE_CHECKING:
    from agents.memory.matrix import Matrix

CACHE_BYTES = 256 * 2**20


@dataclass(slots=True)
class _Cached:
    matrix: "Matrix"
    loading: asyncio.Task[None] = field(init=False)
    size: int = 0

    async def add(self, vectors: dict[Key, Vector]) -> None:
        self.size += sum(map(len, vectors.values()))
        await asyncio.to_thread(self.matrix.add, vectors)


class EmbeddedIndex:
    description = "embedded"

    def __init__(self, database: Database, cache_bytes: int = CACHE_BYTES) -> None:
        self._database = database
        self._cache_bytes = cache_bytes
        self._cache: dict[tuple[Space, str], _Cached] = {}  # least recently searched first

    async def open(self, model: str, dimension: int) -> Space:
        await asyncio.to_thread(importlib.import_module, "agents.memory.matrix")  # NumPy is slow
        return Space("embedded", model, dimension)

    async def add(self, space: Space, channel: str, vectors: dict[Key, Vector]) -> None:
        await self._database.run(lambda sql: rows.store(sql, space.label, vectors))
        if cached := self._cache.get((space, channel)):
            await cached.add(vectors)
            self._evict()

    async def search(
        self, space: Space, channel: str, queries: Sequence[Vector], exclude_run: int, limit: int
    ) -> list[list[Hit]]:
        from agents.memory.matrix import Matrix

        cached = self._cache.pop((space, channel), None)
        if cached is None:
            cached = _Cached(Matrix())
            cached.loading = asyncio.create_task(self._load(space, channel, cached))
        self._cache[space, channel] = cached
        await asyncio.shield(cached.loading)  # if this search gives up, the next one gains
        return await asyncio.to_thread(cached.matrix.nearest, queries, exclude_run, limit)

    async def close(self) -> None:
        loads = [cached.loading for cached in self._cache.values()]
        self._cache.clear()
        for load in loads:
            load.cancel()
        await asyncio.gather(*loads, return_exceptions=True)

    async def _load(self, space: Space, channel: str, cached: _Cached) -> None:
        """A page at a time, so that other work gets the database in between."""
        after: int | None = 0
        try:
            while after is not None:
                page = partial(rows.vectors, label=space.label, channel=channel, after=after)
                vectors, after = await self._database.run(page)
                if vectors:
                    await cached.add(vectors)
        except Exception:
            self._cache.pop((space, channel), None)
            raise
        self._evict()

    def _evict(self) -> None:
        """The channel searched last stays, whatever its size."""
        excess = sum(cached.size for cached in self._cache.values()) - self._cache_bytes
        for name, cached in list(self._cache.items())[:-1] if excess > 0 else ():
            if excess > 0 and cached.loading.done():
                excess -= self._cache.pop(name).size
