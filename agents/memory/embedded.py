"""The default store: vectors beside their text in SQL, searched from a cache in NumPy."""

import asyncio
import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from agents.memory import rows
from agents.memory.index import Hit, Key, Search, Space, Vector
from agents.runs.database import Database

if TYPE_CHECKING:
    from agents.memory.matrix import Matrix

CACHE_BYTES = 256 * 2**20


@dataclass(slots=True)
class _Cached:
    matrix: "Matrix"
    generation: int
    serial: int = 0  # it has every vector up to this one
    size: int = 0
    loading: asyncio.Task[None] | None = None


class EmbeddedIndex:
    """The cache follows SQL by each search's stamp, whichever process wrote or erased."""

    description = "embedded"

    def __init__(self, database: Database, cache_bytes: int = CACHE_BYTES) -> None:
        self._database = database
        self._cache_bytes = cache_bytes
        self._cache: dict[tuple[Space, str], _Cached] = {}  # least recently searched first
        self._loads: set[asyncio.Task[None]] = set()

    async def open(self, model: str, dimension: int) -> Space:
        await asyncio.to_thread(importlib.import_module, "agents.memory.matrix")  # NumPy is slow
        return Space("embedded", model, dimension)

    async def add(self, space: Space, channel: str, vectors: dict[Key, Vector]) -> None:
        await self._database.run(lambda sql: rows.store(sql, space.label, channel, vectors))

    async def remove(self, space: Space, channel: str, keys: Sequence[Key] | None) -> None:
        """The vectors went with their rows, so only the cache can still hold them."""
        cached = self._cache.get((space, channel))
        if cached and (keys is None or cached.matrix.holds_any(keys)):
            del self._cache[space, channel]

    async def search(
        self, space: Space, channel: str, searches: Sequence[Search]
    ) -> list[list[list[Hit]]]:
        from agents.memory.matrix import Matrix

        generation, serial = searches[0].stamp
        cached = self._cache.pop((space, channel), None)
        if cached is None or cached.generation != generation:
            cached = _Cached(Matrix(), generation)
        self._cache[space, channel] = cached
        while cached.serial < serial:
            if not cached.loading or cached.loading.done():
                cached.loading = asyncio.create_task(self._load(space, channel, cached, serial))
                self._loads.add(cached.loading)
                cached.loading.add_done_callback(self._loads.discard)
            await asyncio.shield(cached.loading)  # if this search gives up, the next one gains
        return await asyncio.to_thread(lambda: list(map(cached.matrix.nearest, searches)))

    async def close(self) -> None:
        self._cache.clear()
        for load in self._loads:
            load.cancel()
        await asyncio.gather(*self._loads, return_exceptions=True)

    async def _load(self, space: Space, channel: str, cached: _Cached, serial: int) -> None:
        """A page at a time, so that other work gets the database in between."""
        while cached.serial < serial:
            page = partial(rows.vectors, label=space.label, channel=channel, after=cached.serial)
            vectors, last = await self._database.run(page)
            if vectors:
                cached.size += sum(map(len, vectors.values()))
                await asyncio.to_thread(cached.matrix.add, vectors)
            cached.serial = last or serial  # the rest was erased meanwhile
        self._evict()

    def _evict(self) -> None:
        """The channel searched last stays, whatever its size."""
        excess = sum(cached.size for cached in self._cache.values()) - self._cache_bytes
        for name, cached in list(self._cache.items())[:-1] if excess > 0 else ():
            if excess > 0 and (not cached.loading or cached.loading.done()):
                excess -= self._cache.pop(name).size
