"""A person's or a channel's runs at a glance. Each query has an index to itself."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select, text

from agents.runs.database import Database
from agents.runs.paging import Rows, in_pages
from agents.runs.run import LIVE, State
from agents.runs.tables import days, runs

Whose = Literal["owner", "channel"]
_runs = runs.c


@dataclass(frozen=True, slots=True)
class Total:
    runs: int
    micros: int
    tokens: int


def live(connection: Connection, whose: Whose, name: str) -> dict[int, str]:
    """Each run's channel, the newest first. An ended run is live while it weighs a reply."""
    query = select(_runs.id, _runs.channel)
    found = connection.execute(query.where(_runs[whose] == name, _runs.state.in_(LIVE))).all()
    busy = query.add_columns(_runs[whose]).where(text("busy_since IS NOT NULL OR unread"))
    reopened = [row[:2] for row in connection.execute(busy) if row[2] == name]
    return dict(sorted(((id, channel) for id, channel in (*found, *reopened)), reverse=True))


def recent(connection: Connection, owner: str, most: int) -> dict[int, str]:
    """Each run's channel, the newest first."""
    query = (
        select(_runs.id, _runs.channel)
        .where(_runs.owner == owner, _runs.state != State.DISMISSED)
        .order_by(_runs.created_at.desc())
    )
    return {row.id: row.channel for row in connection.execute(query.limit(most))}


async def total(database: Database, whose: Whose, name: str, since: float) -> Total:
    """Of the runs that began since then. A dismissed post is no run, though it had a cost."""
    these = (_runs[whose] == name) & (_runs.created_at > since)
    pages = [sums async for sums in in_pages(database, these, _runs.created_at, _sums)]
    return Total(*map(sum, zip(*pages, strict=True)))


def _sums(connection: Connection, these: Rows) -> list[int]:
    query = select(
        func.count().filter(_runs.state != State.DISMISSED),
        func.sum(_runs.micros),
        func.sum(_runs.tokens),
    ).where(these)
    return [int(number or 0) for number in connection.execute(query).one()]


def spent_on(connection: Connection, day: str) -> tuple[int, int]:
    """Micros and tokens, for the whole workspace."""
    row = connection.execute(select(days.c.micros, days.c.tokens).where(days.c.day == day)).first()
    return (row[0], row[1]) if row else (0, 0)
