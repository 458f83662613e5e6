"""One channel's vectors in NumPy. Its methods block, so they are called on a thread."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agents.memory.index import Hit, Key, Search, Vector

# Vectors lie in blocks, so that adding one never copies them all.
BLOCK = 1024
_KEY = np.dtype([("id", "i8"), ("run", "i8"), ("created_at", "f8"), ("kind", "U6")])


class Matrix:
    def __init__(self) -> None:
        self._keys = np.empty(0, _KEY)
        self._blocks: list[NDArray[np.float32]] = []
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        """Bytes. It takes no lock, so the event loop may ask."""
        return sum(block.nbytes for block in self._blocks)

    def add(self, vectors: dict[Key, Vector]) -> None:
        keys, rows = np.array(list(vectors), _KEY), _unit(list(vectors.values()))
        with self._lock:
            if len(self._keys) and keys["id"].min() <= self._keys["id"].max():
                new = ~np.isin(keys["id"], self._keys["id"])
                keys, rows = keys[new], rows[new]
            if self._blocks and len(self._blocks[-1]) < BLOCK:
                rows = np.concatenate([self._blocks.pop(), rows])
            self._blocks.append(rows)
            self._keys = np.concatenate([self._keys, keys])

    def drop(self, keys: Sequence[Key]) -> None:
        with self._lock:
            self._select(~np.isin(self._keys["id"], [key.id for key in keys]))

    def keep(self, ids: Sequence[int]) -> int:
        """Drop all others. Returns how many of `ids` it has before the first that it lacks."""
        wanted = np.array(ids, "i8")
        with self._lock:
            self._select(np.isin(self._keys["id"], wanted))
            return int(np.append(np.isin(wanted, self._keys["id"]), False).argmin())

    def _select(self, kept: NDArray[np.bool]) -> None:
        if kept.all():
            return
        parts = np.split(kept, np.cumsum([len(block) for block in self._blocks[:-1]], dtype=int))
        pairs = zip(self._blocks, parts, strict=True)
        self._blocks = [block if part.all() else block[part] for block, part in pairs if part.any()]
        self._keys = self._keys[kept]

    def nearest(self, search: Search) -> list[list[Hit]]:
        queries, limit = search.queries, search.limit
        with self._lock:
            keys, blocks = self._keys, list(self._blocks)
        if not len(keys):
            return [[] for _ in queries]
        wanted = _unit(queries)
        # A matrix product would start BLAS's threads, which are ten times slower on busy cores.
        scores = np.concatenate([np.vecdot(block[:, None], wanted) for block in blocks]).T.copy()
        wanted_kind = np.logical_or.reduce([keys["kind"] == str(kind) for kind in search.kinds])
        scores[:, (keys["run"] == search.exclude_run) | ~wanted_kind] = -np.inf
        found = []
        for row in scores:
            best = np.argpartition(-row, min(limit, len(row)) - 1)[:limit]
            best = best[np.isfinite(row[best])]
            hits = map(Hit, map(Key._make, keys[best].tolist()), row[best].tolist())
            found.append(sorted(hits, key=lambda hit: (-hit.score, -hit.key.id)))
        return found


def _unit(vectors: Sequence[Vector]) -> NDArray[np.float32]:
    rows = np.frombuffer(b"".join(vectors), "<f4").reshape(len(vectors), -1)
    unit: NDArray[np.float32] = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    return unit
