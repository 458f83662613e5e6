"""Erasing entries for good. Each leaves an order to delete its vector, in the same transaction.

A run that has lost anything to a deletion or a wipe is `forgotten`, and adds nothing more: its
later results and answers could repeat what was erased.
"""

from collections.abc import Collection

from sqlalchemy import Connection, delete, func, insert, select, update

from agents.memory import entries, feedback
from agents.memory.entries import VERSIONED, Kind
from agents.memory.tables import erasures, generations, votes
from agents.runs import inbox, store
from agents.runs.database import Database
from agents.runs.inbox import Role
from agents.runs.paging import Rows, in_pages
from agents.runs.run import Run, SteerState
from agents.runs.tables import memories, messages, runs

_c = memories.c


def erase(connection: Connection, channel: str, which: Rows) -> None:
    which = which & (_c.channel == channel)
    keys = select(_c.channel, _c.id, func.coalesce(_c.run_id, 0), _c.created_at, _c.kind)
    names = ["channel", "memory", "run", "created_at", "kind"]
    connection.execute(insert(erasures).from_select(names, keys.where(which)))
    if connection.execute(delete(memories).where(which)).rowcount:
        ours = update(generations).where(generations.c.channel == channel)
        if not connection.execute(ours.values(number=generations.c.number + 1)).rowcount:
            connection.execute(insert(generations), {"channel": channel, "number": 1})


def forget_run(connection: Connection, run_id: int) -> None:
    """Erase all that was remembered from a run. Call it before the run's row is deleted."""
    if channel := connection.scalar(select(runs.c.channel).where(runs.c.id == run_id)):
        _silence(connection, runs.c.id == run_id)
        erase(connection, channel, _c.run_id == run_id)
        posts = select(messages.c.id).where(messages.c.run_id == run_id)
        theirs = (votes.c.channel == channel) & votes.c.message.in_(posts)
        connection.execute(delete(votes).where(theirs))


async def forget_channel(database: Database, channel: str) -> None:
    """A page at a time, and then at once whatever has come meanwhile."""
    last_run = await database.run(lambda c: c.scalar(select(func.max(runs.c.id)))) or 0
    async for _ in in_pages(database, runs.c.channel == channel, runs.c.created_at, _silence):
        pass
    for kind in Kind:
        rows = entries.of_kind(channel, kind)
        async for _ in in_pages(database, rows, _c.id, lambda c, page: erase(c, channel, page)):
            pass

    def finish(connection: Connection) -> None:
        since = connection.execute(select(runs.c.id, runs.c.channel).where(runs.c.id > last_run))
        _silence(connection, runs.c.id.in_([run.id for run in since if run.channel == channel]))
        connection.execute(delete(votes).where(votes.c.channel == channel))
        connection.execute(insert(erasures), {"channel": channel})
        erase(connection, channel, _c.channel == channel)

    await database.run(finish)


def forget_entry(connection: Connection, channel: str, id: int) -> entries.Recollection | None:
    """With all its versions. None if the channel has no such entry."""
    for entry in entries.by_id(connection, [id]):
        versions = (_c.kind == entry.kind) & (_c.title == entry.title)
        if entry.channel == channel:
            erase(connection, channel, versions if entry.kind in VERSIONED else _c.id == id)
            return entry
    return None


def forget_sources(connection: Connection, run: Run, sources: Collection[str]) -> None:
    """Results and answers that a later answer has put out of date."""
    which = (_c.run_id == run.id) & _c.kind.in_(entries.FINDINGS) & _c.source.in_(sources)
    erase(connection, run.channel, which)


def forget_message(connection: Connection, channel: str, message: str, thread: str) -> None:
    """The message has been deleted. Call it before a steer is withdrawn."""
    known = inbox.find(connection, channel, message)
    if not (known and known.run_id):
        erase(connection, channel, (_c.kind == Kind.NOTE) & (_c.source == message))
        if run_id := store.in_thread(connection, channel, thread):
            run = store.load(connection, run_id)
            if run.background and float(message) < run.created_at:  # it was in view at the start
                forget_run(connection, run_id)
    elif known.role == Role.OBJECTIVE:
        forget_run(connection, known.run_id)
    elif known.role == Role.STEER:
        steers = store.load(connection, known.run_id).steers
        versions = [steer for steer in steers if steer.message == message]
        if any(steer.state is not SteerState.IGNORED for steer in versions):
            _silence(connection, runs.c.id == known.run_id)
            erase(
                connection, channel, (_c.run_id == known.run_id) & (_c.steers >= versions[0].number)
            )
    elif known.about:
        _silence(connection, runs.c.id == known.run_id)
        drawn = feedback.drawn_from(connection, known.run_id, known.about)
        erase(connection, channel, _c.id.in_(drawn))


def _silence(connection: Connection, which: Rows) -> None:
    connection.execute(update(runs).where(which, ~runs.c.forgotten).values(forgotten=True))
