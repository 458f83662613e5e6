"""Runs to rows and back."""

from collections.abc import MutableMapping
from enum import StrEnum
from operator import attrgetter
from typing import Any

from cachetools import TTLCache
from sqlalchemy import Connection, Table, bindparam, func, insert, select, text, update

from agents.plan import Task, TaskState
from agents.runs import tables
from agents.runs.notices import Hold
from agents.runs.run import LIVE, Attachment, AttachmentState, Run, State, Steer, SteerState
from agents.runs.statement import Statement

RECENT_RUNS, RECENT_SECONDS = 10_000, 30
LATEST_RUNS = 30
# The budget, the outbox and memory write these, and raise no version.
_UNVERSIONED = ("micros", "tokens", "card", "equipped", "judged", "forgotten")


def _stored(kind: type[Any], table: Table) -> tuple[str, ...]:
    return tuple(name for name in kind.__match_args__ if name in table.c)


_RUN = _stored(Run, tables.runs)
_runs = tables.runs.c
_this = _runs.id == bindparam("run")
_HEAD = ("version", "changed_at", *_UNVERSIONED)
_select_run = select(*_runs[_RUN]).where(_this)
_select_head, _head = Statement(select(*_runs[_HEAD]).where(_this)), attrgetter(*_HEAD)
_insert_run = insert(tables.runs)
_update_run = Statement(update(tables.runs).where(_this))
_in_thread = select(_runs.id).where(
    _runs.channel == bindparam("channel"),
    _runs.thread == bindparam("thread"),
    _runs.state != State.DISMISSED,
)
_working = select(func.count()).where(
    _runs.state == State.WORKING, _runs.owner == bindparam("owner")
)
_active = _working.where(_runs.hold.is_(None), _runs.question == "")


class _Children:
    """A run's tasks, steers or attachments: numbered from 1, and never removed."""

    def __init__(self, table: Table, kind: type[Any], state: type[StrEnum]) -> None:
        mine = table.c.run_id == bindparam("run")
        self.kind, self.state = kind, state
        self.names = names = _stored(kind, table)
        self.select = select(*table.c[names]).where(mine).order_by(table.c.number)
        self.insert = Statement(insert(table))
        self.update = Statement(update(table).where(mine, table.c.number == bindparam("child")))

    def load(self, connection: Connection, run_id: int) -> tuple[Any, ...]:
        children = []
        for row in connection.execute(self.select, {"run": run_id}):
            values = _values(self.names, row)
            values["state"] = self.state(values["state"])
            children.append(self.kind(**values))
        return tuple(children)

    def save(
        self, connection: Connection, run_id: int, old: tuple[Any, ...], new: tuple[Any, ...]
    ) -> None:
        for before, after in zip(old, new, strict=False):
            if before is not after and (changes := _changes(self.names, before, after)):
                self.update.run(connection, {"run": run_id, "child": after.number, **changes})
        added = ({"run_id": run_id, **_row(self.names, child)} for child in new[len(old) :])
        self.insert.run(connection, *added)


_CHILDREN = {
    "tasks": _Children(tables.tasks, Task, TaskState),
    "steers": _Children(tables.steers, Steer, SteerState),
    "attachments": _Children(tables.attachments, Attachment, AttachmentState),
}


def load(connection: Connection, run_id: int) -> Run:
    """A run that was lately loaded or saved costs one small query, if it has not changed since."""
    recent = _recent(connection)
    if run := recent.get(run_id):
        head = _select_head.first(connection, {"run": run_id})
        # The time tells a version that was rolled back from the one that took its number.
        if head and head[:2] == [run.version, run.changed_at]:
            if tuple(head) != _head(run):
                run = recent[run_id] = run._replace(**_values(_HEAD, head))
            return run
    run = recent[run_id] = _read(connection, run_id)
    return run


def _recent(connection: Connection) -> MutableMapping[int, Run]:
    if "runs" not in connection.info:
        connection.info["runs"] = TTLCache(RECENT_RUNS, RECENT_SECONDS)
    recent: MutableMapping[int, Run] = connection.info["runs"]
    return recent


def _read(connection: Connection, run_id: int) -> Run:
    values = _values(_RUN, connection.execute(_select_run, {"run": run_id}).one())
    values["state"] = State(values["state"])
    values["hold"] = values["hold"] and Hold(values["hold"])
    values |= {name: kind.load(connection, run_id) for name, kind in _CHILDREN.items()}
    return Run(**values)


def create(connection: Connection, run: Run) -> Run:
    row = _row(_RUN, run)
    del row["id"]
    key = connection.execute(_insert_run, row).inserted_primary_key
    assert key
    return run._replace(id=key[0])


def save(connection: Connection, old: Run, new: Run) -> None:
    """Write what differs. Nothing else may write a run's rows, but for `_UNVERSIONED`."""
    changes = _changes(_RUN, old, new) | {"version": old.version + 1}
    _update_run.run(connection, {"run": new.id, **changes})
    for name, kind in _CHILDREN.items():
        if (before := getattr(old, name)) is not (after := getattr(new, name)):
            kind.save(connection, new.id, before, after)
    _recent(connection)[new.id] = new._replace(version=old.version + 1, notices=())


def in_thread(connection: Connection, channel: str, thread: str) -> int | None:
    found: int | None = connection.scalar(_in_thread, {"channel": channel, "thread": thread})
    return found


def in_channel(connection: Connection, channel: str, wanted: int) -> list[int]:
    """The latest few, the newest first, and `wanted` if it is the channel's. None is forgotten."""
    its = select(_runs.id).where(_runs.channel == channel, ~_runs.forgotten)
    latest = its.order_by(_runs.created_at.desc()).limit(LATEST_RUNS)
    queries = (latest, its.where(_runs.id == wanted)) if 0 < wanted < 2**31 else (latest,)
    return sorted({id for query in queries for id in connection.scalars(query)}, reverse=True)


def at_rest_since(connection: Connection, run_id: int, at: float) -> bool:
    """Whether the run has not changed since then, and has nothing left to do or to deliver."""
    undelivered = select(tables.notices.c.id).where(tables.notices.c.run_id == run_id).exists()
    in_use = (_runs.changed_at > at) | _runs.busy_since.is_not(None) | undelivered
    return connection.scalar(select(_runs.id).where(_runs.id == run_id, in_use)) is None


def has_active(connection: Connection, owner: str, count: int) -> bool:
    """Whether at least so many are. The first query reads only an index, and mostly settles it."""
    found = (connection.scalar(query, {"owner": owner}) or 0 for query in (_working, _active))
    return all(number >= count for number in found)


def interrupted(connection: Connection) -> list[int]:
    """Runs that have jobs, or will have once their threads are read."""
    return list(
        connection.scalars(select(_runs.id).where(text("busy_since IS NOT NULL OR unread")))
    )


def any_unread(connection: Connection, before: float) -> bool:
    waiting = text("(busy_since IS NOT NULL OR unread)"), _runs.unread, _runs.changed_at < before
    return connection.scalar(select(_runs.id).where(*waiting).limit(1)) is not None


def threads_to_read(connection: Connection, since: float) -> list[tuple[str, str]]:
    """Channel and thread of the runs that may have missed something, the most urgent first."""
    busy = text("(busy_since IS NOT NULL OR unread)")
    waiting = _runs.state.in_(LIVE) & (_runs.created_at > since)
    queries = (select(_runs.channel, _runs.thread).where(where) for where in (busy, waiting))
    found = (row for query in queries for row in connection.execute(query))
    return list(dict.fromkeys((channel, thread) for channel, thread in found))


def _row(names: tuple[str, ...], value: object) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _changes(names: tuple[str, ...], old: object, new: object) -> dict[str, Any]:
    get = attrgetter(*names)
    both = zip(names, get(old), get(new), strict=True)
    return {name: after for name, before, after in both if after != before}


def _values(names: tuple[str, ...], row: Any) -> dict[str, Any]:
    return {n: tuple(v) if type(v) is list else v for n, v in zip(names, row, strict=True)}
