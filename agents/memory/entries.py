"""A channel's memory is a list of entries, of five kinds, which are ranked and hidden alike."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection, bindparam, select

from agents.model.calls import Json
from agents.runs.database import Database
from agents.runs.paging import Rows, in_pages
from agents.runs.statement import Statement
from agents.runs.tables import memories, runs

FADED = 3  # strikes
STEP = 0.1  # what a first 👍 or a strike is worth, in cosine similarity
RECENT_ANSWERS = 3


class Kind(StrEnum):
    RESULT = "result"
    ANSWER = "answer"
    SKILL = "skill"
    TOOL = "tool"
    NOTE = "note"


FINDINGS = (Kind.RESULT, Kind.ANSWER)
VERSIONED = (Kind.SKILL, Kind.TOOL)  # of those with one title, the newest that shows counts


@dataclass(frozen=True, slots=True)
class Draft:
    kind: Kind
    title: str
    text: str  # with the title, what recall compares
    source: str = ""  # its task's key, an answer's `about`, or the message that announced a note
    detail: Json = field(default_factory=dict)
    code: str = ""


@dataclass(frozen=True, slots=True)
class Recollection:
    id: int
    channel: str
    kind: str
    run_id: int | None
    source: str
    title: str
    text: str
    detail: Json
    created_at: float
    likes: int
    strikes: int
    thread: str  # its run's
    shared: Sequence[str]  # by its run

    @property
    def faded(self) -> bool:
        return self.strikes >= FADED


def merit(likes: int, strikes: int) -> float:
    """Added to an entry's similarity when it is ranked."""
    return STEP * (math.log2(1 + likes) - strikes)


_c = memories.c
_OWN = Recollection.__match_args__[:-2]
_shown = (
    select(*_c[_OWN], runs.c.thread, runs.c.shared)
    .select_from(memories.outerjoin(runs))
    .where(~_c.hidden)
)
_newest = _shown.where(_c.channel == bindparam("channel")).order_by(_c.id.desc())
_of_kinds = _newest.where(_c.kind.in_(bindparam("kinds", expanding=True)))
_latest = _of_kinds.limit(bindparam("limit"))
_named = _of_kinds.where(_c.title.in_(bindparam("names", expanding=True)))
_recent = Statement(
    _newest.where(_c.kind == Kind.ANSWER, _c.run_id != bindparam("run")).limit(RECENT_ANSWERS)
)


@lru_cache
def _by_ids(count: int) -> Statement:
    return Statement(_shown.where(_c.id.in_([bindparam(f"id{n}") for n in range(count)])))


def by_id(connection: Connection, ids: Sequence[int] | None) -> list[Recollection]:
    """In the order given, without those that have been hidden or forgotten since."""
    if not ids:
        return []
    rows = _by_ids(len(ids)).rows(connection, {f"id{n}": id for n, id in enumerate(ids)})
    found = {entry.id: entry for entry in map(_entry, rows)}
    return [found[id] for id in ids if id in found]


def latest(
    connection: Connection, channel: str, kinds: Collection[Kind], limit: int = 2_000
) -> list[Recollection]:
    """The newest first."""
    rows = connection.execute(_latest, {"channel": channel, "kinds": kinds, "limit": limit})
    return current(map(_entry, rows))


def listing(
    connection: Connection, channel: str, kinds: Collection[Kind], least: int
) -> list[Recollection]:
    """For people: notes, skills or tools, then at least that many results and answers."""
    standing = latest(connection, channel, [kind for kind in kinds if kind not in FINDINGS])
    # One kind at a time, which the index has in order.
    findings = (latest(connection, channel, [kind], least) for kind in kinds if kind in FINDINGS)
    return standing + _newest_of(chain.from_iterable(findings), least)


def named(
    connection: Connection, channel: str, kind: Kind, names: Collection[str]
) -> dict[str, Recollection]:
    if not names:
        return {}
    rows = connection.execute(_named, {"channel": channel, "kinds": [kind], "names": list(names)})
    return {entry.title: entry for entry in current(map(_entry, rows))}


async def containing(
    database: Database, channel: str, kinds: Collection[Kind], words: str, limit: int
) -> list[Recollection]:
    both = _c.title + " " + _c.text
    matching = _shown.where(*(both.icontains(word, autoescape=True) for word in words.split()))

    def matches(connection: Connection, rows: Rows) -> list[Recollection]:
        query = matching.where(rows).order_by(_c.id.desc()).limit(limit)
        return [_entry(row) for row in connection.execute(query)]

    found: list[Recollection] = []
    for kind in kinds:
        enough = len(found) + limit
        async for page in in_pages(database, of_kind(channel, kind), _c.id, matches):
            found += page
            if len(found) >= enough:
                break
    versioned = [kind for kind in kinds if kind in VERSIONED]
    newest = {entry.id for entry in await database.run(lambda c: latest(c, channel, versioned))}
    return _newest_of((e for e in found if e.kind not in VERSIONED or e.id in newest), limit)


def of_kind(channel: str, kind: Kind) -> Rows:
    return (_c.channel == channel) & (_c.kind == kind)


def has_answer(connection: Connection, run_id: int) -> bool:
    """Whether the run's answer is remembered: neither rejected nor forgotten."""
    answer = _shown.where(_c.run_id == run_id, _c.kind == Kind.ANSWER)
    return connection.execute(answer).first() is not None


def recent_answers(connection: Connection, channel: str, besides_run: int) -> list[Recollection]:
    rows = _recent.rows(connection, {"channel": channel, "run": besides_run})
    return [_entry(row) for row in rows]


def code_of(connection: Connection, ids: Collection[int]) -> dict[str, str]:
    rows = connection.execute(select(_c.title, _c.code).where(_c.id.in_(ids)))
    return {row.title: row.code for row in rows}


def current(found: Iterable[Recollection]) -> list[Recollection]:
    """The first version of each."""
    first: dict[object, Recollection] = {}
    for entry in found:
        first.setdefault((entry.kind, entry.title) if entry.kind in VERSIONED else entry.id, entry)
    return list(first.values())


def _newest_of(found: Iterable[Recollection], most: int) -> list[Recollection]:
    return sorted(found, key=lambda entry: -entry.id)[:most]


def _entry(row: Sequence[Any]) -> Recollection:
    *own, thread, shared = row
    values: list[Any] = [*own, thread or "", shared or ()]
    return Recollection(*values)
