"""Which messages have been handled, so that each acts once, however often and late it comes."""

from dataclasses import dataclass, fields
from enum import StrEnum

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from agents.runs import store
from agents.runs.statement import Statement
from agents.runs.tables import messages


class Role(StrEnum):
    OBJECTIVE = "objective"
    STEER = "steer"
    CARD = "card"
    POST = "post"  # any other message of ours
    EVENT = "event"  # something else that must act only once


@dataclass(frozen=True, slots=True)
class Entry:
    channel: str
    id: str
    run_id: int | None
    role: str
    at: float
    digest: str = ""
    about: str = ""


_NAMES = tuple(field.name for field in fields(Entry))
_this = (messages.c.channel == bindparam("in_channel")) & (messages.c.id == bindparam("message"))
_find = Statement(select(*messages.c[_NAMES]).where(_this))
_insert, _update = Statement(insert(messages)), Statement(update(messages).where(_this))


def find(connection: Connection, channel: str, message: str) -> Entry | None:
    row = _find.first(connection, {"in_channel": channel, "message": message})
    return Entry(*row) if row else None


def record(connection: Connection, entry: Entry) -> bool:
    """False if it was there already."""
    if find(connection, entry.channel, entry.id):
        return False
    _insert.run(connection, {name: getattr(entry, name) for name in _NAMES})
    return True


def record_edit(connection: Connection, entry: Entry) -> bool:
    """False if the text is as it was, or a later edit has overtaken this one."""
    known = find(connection, entry.channel, entry.id)
    if not known or known.digest == entry.digest or known.at > entry.at:
        return False
    this = {"in_channel": entry.channel, "message": entry.id}
    _update.run(connection, {**this, "digest": entry.digest, "at": entry.at})
    return True


def make_way(connection: Connection, channel: str, thread: str, message: str) -> bool:
    """Forget a message, so that it can be taken anew. False if its thread has a run."""
    if store.in_thread(connection, channel, thread) is not None:
        return False
    connection.execute(delete(messages).where(_this), {"in_channel": channel, "message": message})
    return True


def run_in(connection: Connection, channel: str, thread: str, at: float) -> int | None:
    """The thread's run. If it has none, its objective may be still to come, so leave a mark."""
    run_id = store.in_thread(connection, channel, thread)
    if run_id is None:
        record(connection, Entry(channel, f"early {thread}", None, Role.EVENT, at))
    return run_id


def overtaken(connection: Connection, channel: str, thread: str) -> bool:
    return find(connection, channel, f"early {thread}") is not None


def prune(connection: Connection, before: float) -> None:
    """Forget old events that belong to no run."""
    connection.execute(delete(messages).where(messages.c.run_id.is_(None), messages.c.at < before))
