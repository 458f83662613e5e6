"""What has been spent and reserved, by each run and on each day."""

from dataclasses import dataclass

from sqlalchemy import Connection, Table, bindparam, insert, select, update

from agents.runs.statement import Statement
from agents.runs.tables import calls, days, runs


@dataclass(frozen=True, slots=True)
class Account:
    micros: int = 0
    tokens: int = 0
    reserved: int = 0


@dataclass(frozen=True, slots=True)
class Entry:
    """A call as it is reserved. `tokens_in` is an estimate, for when the server gives no count."""

    id: str
    run_id: int
    day: str
    purpose: str
    model: str
    started_at: float
    reserved: int
    allowance: int
    tokens_in: int


def _booking(table: Table, key: str) -> Statement:
    sums = {name: table.c[name] + bindparam(f"more_{name}") for name in _ACCOUNT}
    return Statement(update(table).where(table.c[key] == bindparam(f"this_{key}")).values(sums))


_ACCOUNT, _ENTRY = tuple(Account.__match_args__), tuple(Entry.__match_args__)
_book_run, _book_day = _booking(runs, "id"), _booking(days, "day")
_accounts = Statement(
    select(*runs.c["spend_grants", "spend_cap"], *runs.c[_ACCOUNT], *days.c[_ACCOUNT])
    .select_from(runs.outerjoin(days, days.c.day == bindparam("day")))
    .where(runs.c.id == bindparam("run"))
)
_insert = Statement(insert(calls))
_close = Statement(update(calls).where(calls.c.id == bindparam("call"), calls.c.ended_at.is_(None)))


def accounts(
    connection: Connection, run_id: int, day: str
) -> tuple[int, int | None, Account, Account]:
    """How many allowances the run has been granted, its own cap, its account, and the day's."""
    (row,) = _accounts.rows(connection, {"run": run_id, "day": day})
    if row[5] is None:
        connection.execute(insert(days), {"day": day})
        return row[0], row[1], Account(*row[2:5]), Account()
    return row[0], row[1], Account(*row[2:5]), Account(*row[5:])


def reserve(connection: Connection, entry: Entry) -> None:
    _insert.run(connection, {name: getattr(entry, name) for name in _ENTRY})
    _book(connection, entry, Account(reserved=entry.reserved))


def settle(
    connection: Connection, entry: Entry, tokens_in: int, tokens_out: int, micros: int, now: float
) -> None:
    used = {"tokens_in": tokens_in, "tokens_out": tokens_out, "micros": micros}
    if _close.run(connection, {"call": entry.id, "ended_at": now, **used}):
        _book(connection, entry, Account(micros, tokens_in + tokens_out, -entry.reserved))


def open_calls(connection: Connection, before: float, of: tuple[int, str] | None) -> list[Entry]:
    """All of them, or those of one run and purpose."""
    query = select(*calls.c[_ENTRY]).where(calls.c.ended_at.is_(None), calls.c.started_at < before)
    if of:
        query = query.where(calls.c.run_id == of[0], calls.c.purpose == of[1])
    return [Entry(*row) for row in connection.execute(query)]


def _book(connection: Connection, entry: Entry, more: Account) -> None:
    amounts = {f"more_{name}": getattr(more, name) for name in _ACCOUNT}
    _book_run.run(connection, {"this_id": entry.run_id, **amounts})
    _book_day.run(connection, {"this_day": entry.day, **amounts})
