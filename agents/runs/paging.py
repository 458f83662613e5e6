"""Work on any number of rows, in transactions so short that a stop can wait behind one."""

from collections.abc import AsyncIterator, Callable
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, select

from agents.runs.database import Database

T = TypeVar("T")
Rows = ColumnElement[bool]

PAGE = 500


async def in_pages(
    database: Database, rows: Rows, by: ColumnElement[Any], work: Callable[[Connection, Rows], T]
) -> AsyncIterator[T]:
    """What `work` gives for each page, from the highest down. An index must hold that order."""
    rest = rows

    def page(connection: Connection) -> tuple[T, Any]:
        end = connection.scalar(select(by).where(rest).order_by(by.desc()).offset(PAGE).limit(1))
        return work(connection, rest if end is None else rest & (by >= end)), end

    while True:
        result, end = await database.run(page)
        yield result
        if end is None:
            return
        rest = rows & (by < end)
