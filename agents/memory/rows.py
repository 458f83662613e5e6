"""Memory's SQL. Statements are built once: building one costs more than running it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select, update

from agents.memory.entries import Kind
from agents.memory.index import Key, Stamp, Vector
from agents.memory.tables import generations
from agents.runs.statement import Statement
from agents.runs.tables import channels, memories, runs

NO_RUN = -1
PAGE = 512
TEXT_CHARACTERS = 8000  # no embedder reads further

_c = memories.c
_KEY = (_c.id, func.coalesce(_c.run_id, 0), _c.created_at, _c.kind)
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
_CHECK = select(*_KEY, *_c["channel", "indexed_as", "title", "likes", "strikes"]).where(
    _AMONG, ~_c.hidden
)
_SERIALS = (
    select(_c.id, _c.serial)
    .where(_IN_CHANNEL, _c.serial > bindparam("after"))
    .order_by(_c.serial)
    .limit(bindparam("limit"))
)
_VECTORS = _SERIALS.with_only_columns(*_KEY, _c.indexed_as, _c.vector, _c.serial)
_other = memories.alias().c
_SERIAL = (
    select(func.coalesce(func.max(_other.serial), 0))
    .where(_other.channel == bindparam("in_channel"))
    .scalar_subquery()
)
_STORE = Statement(
    update(memories)
    .where(_c.id == bindparam("row"))
    .values(indexed_as=bindparam("label"), vector=bindparam("blob"), serial=_SERIAL + 1)
)
_HERE = _c.channel == bindparam("in_channel")
_SEARCHABLE = select(_c.id).where(_HERE, _c.run_id != bindparam("run"), _c.indexed_as != "")
_SURVEY = Statement(
    select(
        _SEARCHABLE.where((_c.kind == Kind.RESULT) | (_c.kind == Kind.ANSWER)).exists(),
        _SEARCHABLE.where(_c.kind == Kind.SKILL).exists(),
        select(func.count()).where(_HERE, _c.kind == Kind.TOOL).scalar_subquery(),
        select(_c.id).where(_HERE, _c.kind == Kind.NOTE).exists(),
        select(generations.c.number)
        .where(generations.c.channel == bindparam("in_channel"))
        .scalar_subquery(),
        _SERIAL,
    )
)
_EQUIP = update(runs).where(runs.c.id == bindparam("run"), ~runs.c.equipped).values(equipped=True)
_MARK = (
    update(memories)
    .where(_AMONG, _c.indexed_as != bindparam("label"))
    .values(indexed_as=bindparam("label"), vector=None)
)


class Stock(NamedTuple):
    """What a channel has that a run could recall."""

    findings: bool
    skills: bool
    tools: int
    stamp: Stamp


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


def store(sql: Connection, label: str, channel: str, vectors: dict[Key, Vector]) -> None:
    shared = {"label": label, "in_channel": channel}
    _STORE.run(sql, *({"row": key.id, "blob": blob, **shared} for key, blob in vectors.items()))


def vectors(
    sql: Connection, label: str, channel: str, after: int
) -> tuple[dict[Key, Vector], int | None]:
    """One page, and the serial of its last row."""
    page = sql.execute(_VECTORS, {"channel": channel, "after": after, "limit": PAGE}).all()
    found = {Key(*row[:4]): row.vector for row in page if row.indexed_as == label}
    return found, page[-1].serial if page else None


def serials(sql: Connection, channel: str, after: int) -> Sequence[Row[int, int]]:
    """One page of ids, each with its serial."""
    return sql.execute(_SERIALS, {"channel": channel, "after": after, "limit": 8 * PAGE}).all()


def largest(sql: Connection, least: int) -> list[tuple[str, Stamp]]:
    """The channels that have stored at least so many vectors, the largest first."""
    serial = select(func.max(_c.serial)).where(_c.channel == channels.c.id).scalar_subquery()
    names = sql.scalars(select(channels.c.id).where(serial >= least).order_by(serial.desc())).all()
    return [(name, survey(sql, name, NO_RUN).stamp) for name in names]


def survey(sql: Connection, channel: str, run: int) -> Stock:
    """Also tells the run whether its jobs have skills, tools or notes to look for."""
    (row,) = _SURVEY.rows(sql, {"in_channel": channel, "run": run})
    findings, skills, tools, notes, generation, serial = row
    if skills or tools or notes:
        sql.execute(_EQUIP, {"run": run})
    return Stock(findings, skills, tools, Stamp(generation or 0, serial))


def current(sql: Connection, label: str, channel: str, ids: Collection[int]) -> dict[Key, Row[Any]]:
    found = sql.execute(_CHECK, {"ids": list(ids)})
    return {
        Key(*row[:4]): row for row in found if (row.channel, row.indexed_as) == (channel, label)
    }
