"""Notices wait here, committed with the change that they report, until they are delivered."""

from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, delete, insert, select, text, update

from agents.runs.notices import Notice
from agents.runs.run import Run
from agents.runs.statement import Statement
from agents.runs.tables import notices, runs

_KINDS = {kind.__name__: kind for kind in get_args(Notice)}
_insert = Statement(insert(notices))
_pending = Statement(
    select(*notices.c["id", "kind", "body", "page", "receipt"])
    .where(notices.c.run_id == bindparam("run"))
    .order_by(notices.c.id)
)
_this = notices.c.id == bindparam("notice")
_update, _delete = Statement(update(notices).where(_this)), Statement(delete(notices).where(_this))
_its_run = update(runs).where(runs.c.id == bindparam("run"))
_update_run = Statement(_its_run)
_update_card = Statement(_its_run.where(runs.c.card == bindparam("known")))


@dataclass(frozen=True, slots=True)
class Pending:
    id: int
    notice: Notice
    page: int
    receipt: str


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_KINDS[kind])


def add(connection: Connection, run: Run) -> None:
    for notice in run.notices:
        kind = type(notice).__name__
        body = _adapter(kind).dump_json(notice).decode()
        _insert.run(connection, {"run_id": run.id, "kind": kind, "body": body})


def pending(connection: Connection, run_id: int) -> list[Pending]:
    rows = _pending.rows(connection, {"run": run_id})
    return [
        Pending(id, _adapter(kind).validate_json(body), *rest) for id, kind, body, *rest in rows
    ]


def turn_page(connection: Connection, notice_id: int, page: int) -> None:
    _update.run(connection, {"notice": notice_id, "page": page})


def keep_receipt(connection: Connection, notice_id: int, receipt: str) -> None:
    _update.run(connection, {"notice": notice_id, "receipt": receipt})


def delivered(connection: Connection, notice_id: int) -> None:
    _delete.run(connection, {"notice": notice_id})


def discard(connection: Connection, run_id: int) -> None:
    connection.execute(delete(notices).where(notices.c.run_id == run_id))


def set_card(connection: Connection, run_id: int, message: str) -> None:
    _update_run.run(connection, {"run": run_id, "card": message, "shown": 0})


def card_shows(connection: Connection, run: Run) -> None:
    """A card that was posted since `run` was loaded may show something older."""
    _update_card.run(connection, {"run": run.id, "known": run.card, "shown": run.version})


def undelivered(connection: Connection) -> list[int]:
    return list(connection.scalars(select(notices.c.run_id).distinct()))


def stale_cards(connection: Connection) -> list[int]:
    return list(connection.scalars(select(runs.c.id).where(text("shown < version"))))
