"""What a store of vectors does. SQL holds the truth, so any index can be rebuilt from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

Vector = bytes  # little-endian float32, as the API sends it and as SQL keeps it
FLOAT_BYTES = 4


class Refused(Exception):
    """Will not pass until someone acts. The message names the fix."""


class Key(NamedTuple):
    """A memory's identity. Row ids alone repeat in another database that shares the index."""

    id: int
    run: int
    created_at: float
    kind: str


class Hit(NamedTuple):
    key: Key
    score: float  # cosine similarity


class Stamp(NamedTuple):
    """The state of a channel's vectors in SQL."""

    generation: int  # rises when entries are erased
    serial: int  # of the vector that was stored last


@dataclass(frozen=True, slots=True)
class Search:
    queries: Sequence[Vector]
    kinds: Sequence[str]
    exclude_run: int
    limit: int
    stamp: Stamp


@dataclass(frozen=True, slots=True)
class Space:
    """Vectors can be compared only within one of these."""

    store: str
    model: str
    dimension: int

    @property
    def label(self) -> str:
        """The value of `memories.indexed_as`."""
        return f"{self.store} {self.model} {self.dimension}"


class Index(Protocol):
    @property
    def description(self) -> str: ...

    async def open(self, model: str, dimension: int) -> Space:
        """Make the store ready. Called again after a failure."""

    async def add(self, space: Space, channel: str, vectors: dict[Key, Vector]) -> None:
        """Adding a key again changes nothing. A search may not find it at once."""

    async def remove(self, space: Space, channel: str, keys: Sequence[Key] | None) -> None:
        """None stands for all of the channel's. A key that is not there is no error."""

    async def search(
        self, space: Space, channel: str, searches: Sequence[Search]
    ) -> list[list[list[Hit]]]:
        """For each search and query the nearest, best first. They may since have been deleted."""

    async def close(self) -> None: ...
