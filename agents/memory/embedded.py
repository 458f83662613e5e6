"""The default store: vectors beside their text in SQL, searched from a cache in NumPy."""

import asyncio
import contextlib
import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from agents.background import Background
from agents.memory import rows
from agents.memory.index import FLOAT_BYTES, Hit, Key, Search, Space, Stamp, Vector
from agents.runs.database import Database, StorageError

if TYPE_CHECKING:
    from agents.memory.matrix import Matrix

CACHE_BYTES = 256 * 2**20
LARGE = 3_000  # vectors; more take long enough to load that a run would notice


@dataclass(slots=True)
class _Cached:
    matrix: "Matrix"
    stamp: Stamp  # it has every vector up to this one
    loading: asyncio.Task[None] | None = None


class EmbeddedIndex:
    """The cache follows SQL by each search's stamp, whichever process wrote or erased."""

    description = "embedded"

    def __init__(self, database: Database, cache_bytes: int = CACHE_BYTES) -> None:
        self._database = database
        self._cache_bytes = cache_bytes
        self._cache: dict[tuple[Space, str], _Cached] = {}  # least recently searched first
        self._loads = Background()

    async def open(self, model: str, dimension: int) -> Space:
        await asyncio.to_thread(importlib.import_module, "agents.memory.matrix")  # NumPy is slow
        space = Space("embedded", model, dimension)
        if not self._cache:
            self._loads.start(self._warm(space))
        return space

    async def add(self, space: Space, channel: str, vectors: dict[Key, Vector]) -> None:
        await self._database.run(lambda sql: rows.store(sql, space.label, channel, vectors))

    async def remove(self, space: Space, channel: str, keys: Sequence[Key] | None) -> None:
        """The vectors went with their rows, so only the cache can still hold them."""
        if keys is None:
            self._cache.pop((space, channel), None)
        elif cached := self._cache.get((space, channel)):
            await asyncio.to_thread(cached.matrix.drop, keys)

    async def search(
        self, space: Space, channel: str, searches: Sequence[Search]
    ) -> list[list[list[Hit]]]:
        matrix = await self._matrix(space, channel, searches[0].stamp)
        return await asyncio.to_thread(lambda: list(map(matrix.nearest, searches)))

    async def close(self) -> None:
        self._cache.clear()
        await self._loads.close()

    async def _warm(self, space: Space) -> None:
        """Load the largest channels that fit, before a run asks."""
        room = self._cache_bytes // (space.dimension * FLOAT_BYTES)
        with contextlib.suppress(StorageError):  # the first search will try again
            for channel, stamp in await self._database.run(partial(rows.largest, least=LARGE)):
                if room >= stamp.serial or not self._cache:
                    room -= stamp.serial
                    await self._matrix(space, channel, stamp)

    async def _matrix(self, space: Space, channel: str, stamp: Stamp) -> "Matrix":
        from agents.memory.matrix import Matrix

        cached = self._cache.pop((space, channel), None) or _Cached(Matrix(), Stamp(0, 0))
        self._cache[space, channel] = cached
        while cached.stamp < stamp:
            if not cached.loading or cached.loading.done():
                cached.loading = self._loads.start(self._load(space, channel, cached, stamp))
            await asyncio.shield(cached.loading)  # if this search gives up, the next one gains
        return cached.matrix

    async def _load(self, space: Space, channel: str, cached: _Cached, stamp: Stamp) -> None:
        """A page at a time, so that other work gets the database in between."""
        if cached.stamp.generation < stamp.generation:
            serial = await self._sift(channel, cached.matrix) if cached.matrix.size else 0
            cached.stamp = Stamp(stamp.generation, serial)
        while cached.stamp < stamp:
            page = partial(rows.vectors, label=space.label, channel=channel)
            vectors, last = await self._database.run(partial(page, after=cached.stamp.serial))
            if vectors:
                await asyncio.to_thread(cached.matrix.add, vectors)
            cached.stamp = stamp._replace(serial=last) if last else stamp  # the rest was erased
        self._evict()

    async def _sift(self, channel: str, matrix: "Matrix") -> int:
        """Drop what has been erased, whose serials may have been given out again."""
        ids: list[int] = []
        serials = [0]
        while page := await self._database.run(
            partial(rows.serials, channel=channel, after=serials[-1])
        ):
            ids += (id for id, _ in page)
            serials += (serial for _, serial in page)
        return serials[await asyncio.to_thread(matrix.keep, ids)]

    def _evict(self) -> None:
        """The channel searched last stays, whatever its size."""
        excess = sum(cached.matrix.size for cached in self._cache.values()) - self._cache_bytes
        for name, cached in list(self._cache.items())[:-1] if excess > 0 else ():
            if excess > 0 and (not cached.loading or cached.loading.done()):
                excess -= self._cache.pop(name).matrix.size
