"""Memory's SQL. Statements are built once: building one costs more than running it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from agents.memory.index import Key, Vector
from agents.runs.tables import memories

PAGE = 512
TEXT_CHARACTERS = 8000  # no embedder reads further

_c = memories.c
_KEY = (_c.id, _c.run_id, _c.created_at)
_IN_CHANNEL = _c.channel == bindparam("channel")
_AMONG = _c.id.in_(bindparam("ids", expanding=True))
# Two ranges can use the column's index, where `!=` would read every row.
_UNINDEXED = select(*_KEY, _c.channel, _c.title, func.substr(_c.text, 1, TEXT_CHARACTERS)).where(
    (_c.indexed_as < bindparam("label")) | (_c.indexed_as > bindparam("label")),
    _c.id.not_in(bindparam("ids", expanding=True)),
)
_BACKLOG = _UNINDEXED.where(_c.channel.not_in(bindparam("channels", expanding=True))).limit(
    bindparam("limit")
)
_FIRST = _UNINDEXED.where(_IN_CHANNEL).limit(1)
_ANY = select(_c.id).where(_IN_CHANNEL, _c.run_id != bindparam("run"), _c.indexed_as != "").limit(1)
_CHECK = select(*_KEY, _c.channel, _c.indexed_as).where(_AMONG)
_VECTORS = (
    select(*_KEY, _c.indexed_as, _c.vector)
    .where(_IN_CHANNEL, _c.id > bindparam("after"))
    .order_by(_c.id)
    .limit(bindparam("limit"))
)
_STORE = (
    update(memories)
    .where(_c.id == bindparam("row"))
    .values(indexed_as=bindparam("label"), vector=bindparam("blob"))
)
_MARK = (
    update(memories)
    .where(_AMONG, _c.indexed_as != bindparam("label"))
    .values(indexed_as=bindparam("label"), vector=None)
)


class Unindexed(NamedTuple):
    key: Key
    channel: str
    text: str


def backlog(
    sql: Connection, label: str, skip: Collection[int], skip_channels: Collection[str], limit: int
) -> list[Unindexed]:
    values = {"label": label, "ids": skip, "channels": skip_channels, "limit": limit}
    return _unindexed(sql.execute(_BACKLOG, values))


def first_of(sql: Connection, label: str, skip: Collection[int], channel: str) -> list[Unindexed]:
    return _unindexed(sql.execute(_FIRST, {"label": label, "ids": skip, "channel": channel}))


def _unindexed(found: Iterable[Sequence[Any]]) -> list[Unindexed]:
    return [
        Unindexed(Key(*key), channel, f"{title}\n{text}") for *key, channel, title, text in found
    ]


def mark(sql: Connection, label: str, ids: Collection[int]) -> None:
    """Rows that the embedded store has already marked keep their vectors."""
    sql.execute(_MARK, {"label": label, "ids": ids})


def store(sql: Connection, label: str, vectors: dict[Key, Vector]) -> None:
    sql.execute(_STORE, [{"row": k.id, "label": label, "blob": v} for k, v in vectors.items()])


def vectors(
    sql: Connection, label: str, channel: str, after: int
) -> tuple[dict[Key, Vector], int | None]:
    """One page, and where the next begins."""
    page = sql.execute(_VECTORS, {"channel": channel, "after": after, "limit": PAGE}).all()
    found = {Key(*key): vector for *key, indexed_as, vector in page if indexed_as == label}
    return found, page[-1].id if len(page) == PAGE else None


def any_besides(sql: Connection, channel: str, run: int) -> bool:
    return sql.execute(_ANY, {"channel": channel, "run": run}).first() is not None


def current(sql: Connection, label: str, channel: str, ids: Collection[int]) -> set[Key]:
    found = sql.execute(_CHECK, {"ids": ids})
    return {
        Key(*key) for *key, where, indexed_as in found if (where, indexed_as) == (channel, label)
    }
