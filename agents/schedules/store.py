"""Schedules to rows and back."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from agents.runs import store as run_store
from agents.runs.notices import Hold
from agents.runs.run import LIVE, Refused
from agents.runs.tables import runs
from agents.schedules.schedule import UNLISTED, Schedule, Standing, judged
from agents.schedules.tables import schedules

MOST = 20  # for a channel, and for a person: as many as one message can list
DRAFT_SECONDS = 86_400

_c = schedules.c
_due = select(_c.id).where(
    (_c.state == Standing.FAILING)
    | _c.posting_since.is_not(None)
    | ((_c.state == Standing.ACTIVE) & (_c.next_at <= bindparam("now")))
)
_at_rest = select(runs.c.id).where(
    runs.c.id == _c.last_run,
    runs.c.state.not_in(LIVE) | runs.c.hold.in_((Hold.FAULT, Hold.DAILY_CAP)),
)
_to_judge = select(_c.id, _c.last_run).where(~_c.judged, _at_rest.exists())


def draft(connection: Connection, schedule: Schedule) -> Schedule:
    old = _c.created_at < schedule.created_at - DRAFT_SECONDS
    connection.execute(delete(schedules).where(_c.state == Standing.DRAFT, old))
    check_room(connection, schedule)
    row = asdict(schedule)
    del row["id"]
    key = connection.execute(insert(schedules), row).inserted_primary_key
    assert key
    return replace(schedule, id=key[0])


def check_room(connection: Connection, schedule: Schedule) -> None:
    for who, found in (
        ("This channel has", in_channel(connection, schedule.channel)),
        ("You have", of_owner(connection, schedule.owner)),
    ):
        if len(found) >= MOST:
            raise Refused(f"{who} {MOST} schedules, which is my limit. Please delete one first.")


def find(connection: Connection, id: int) -> Schedule | None:
    row = connection.execute(select(schedules).where(_c.id == id)).first()
    return Schedule(**row._mapping) if row else None


def change(
    connection: Connection, id: int, transition: Callable[[Schedule], Schedule]
) -> Schedule | None:
    """None if it has been deleted."""
    if (old := find(connection, id)) is None:
        return None
    new = transition(old)
    if new.state == Standing.DELETED and new.posting_since is None:
        connection.execute(delete(schedules).where(_c.id == id))
        return None
    if new != old:
        connection.execute(update(schedules).where(_c.id == id), asdict(new))
    return new


def in_channel(connection: Connection, channel: str) -> list[Schedule]:
    return _confirmed(connection, _c.channel == channel)


def of_owner(connection: Connection, owner: str) -> list[Schedule]:
    return _confirmed(connection, _c.owner == owner)


def review(connection: Connection, now: float) -> list[int]:
    """Judge the firings that have come to rest. Returns the schedules with something to post."""
    for id, run_id in connection.execute(_to_judge).all():
        run = run_store.load(connection, run_id)
        change(connection, id, partial(judged, run=run))
    return list(connection.scalars(_due, {"now": now}))


def _confirmed(connection: Connection, which: ColumnElement[bool]) -> list[Schedule]:
    query = select(schedules).where(which, _c.state.not_in(UNLISTED)).order_by(_c.id)
    return [Schedule(**row._mapping) for row in connection.execute(query)]
