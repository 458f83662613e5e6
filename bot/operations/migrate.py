"""`taskthread migrate-to`: moves an installation from SQLite to PostgreSQL, whole or not at all."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, Table, func, insert, inspect, select, text
from sqlalchemy.exc import DBAPIError

import agents.memory.tables  # noqa: F401 (adds its tables to the metadata)
from agents.runs.backend import backend_for
from agents.runs.migrations import NewerDatabase
from agents.schedules.tables import metadata  # the same as the runs', with its own tables added
from bot.operations.storage import sole_use
from bot.settings import Settings, SetupError

ROWS_AT_ONCE = 500


def migrate(settings: Settings, url: str) -> str:
    """Returns what to tell the operator."""
    source, target = settings.database, settings.model_copy(update={"database_url": url}).database
    if not url.startswith("postgres") or "://" not in url or isinstance(target, Path):
        raise SetupError("URL must have the form postgresql://USER:PASSWORD@HOST/NAME.")
    if isinstance(source, str) or not source.is_file():
        raise SetupError(
            "There is no SQLite database to move. Run this with the settings that `serve` had, "
            "before you set TASKTHREAD_DATABASE_URL to PostgreSQL."
        )
    try:
        with sole_use(source):
            counts = _move(source, target)
    except NewerDatabase as error:
        raise SetupError(str(error)) from None
    except DBAPIError as error:
        raise SetupError(f"Nothing was moved: {str(error.orig).splitlines()[0]}") from None
    return (
        f"Moved and verified {sum(counts.values()):,} rows in {len(counts)} tables, with "
        f"{counts['runs']:,} runs. Now set TASKTHREAD_DATABASE_URL to that URL on every machine, "
        f"and share {settings.data_dir} between them. {source} is no longer needed."
    )


def _move(source: Path, url: str) -> dict[str, int]:
    """The rows of each table. The copy is compared with its source before it is committed."""
    old, new = backend_for(source), backend_for(url)
    try:
        with old.engine.begin() as reading, new.engine.begin() as writing:
            for backend, connection in ((old, reading), (new, writing)):
                backend.begin(connection)
                backend.prepare(connection)
            writing.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            _check_known(reading)
            tables = metadata.sorted_tables
            if used := next(
                (t.name for t in tables if writing.execute(select(t).limit(1)).first()), None
            ):
                raise SetupError(
                    f"That database is in use: its table {used} has rows. Name an empty one."
                )
            return {table.name: _copy(table, reading, writing) for table in tables}
    finally:
        old.engine.dispose()
        new.engine.dispose()


def _check_known(reading: Connection) -> None:
    if unknown := set(inspect(reading).get_table_names()) - {*metadata.tables, "alembic_version"}:
        raise SetupError(f"Nothing was moved: the table {min(unknown)} is not one of Taskthread's.")


def _copy(table: Table, reading: Connection, writing: Connection) -> int:
    for rows in _pages(table, reading):
        writing.execute(insert(table), [dict(row._mapping) for row in rows])
    count, digest = _summary(table, reading)
    if _summary(table, writing) != (count, digest):
        raise SetupError(f"Nothing was moved: the copy of {table.name} differs from its source.")
    if (column := table.autoincrement_column) is not None:
        # Workspaces and vectors are named by ids, so even a deleted row's must never come again.
        used = reading.scalar(
            text("SELECT seq FROM sqlite_sequence WHERE name = :t"), {"t": table.name}
        )
        if last := max(used or 0, reading.scalar(select(func.max(column))) or 0):
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            writing.execute(select(func.setval(sequence, last)))
    return count


def _summary(table: Table, connection: Connection) -> tuple[int, int]:
    """A count and a digest that do not depend on the rows' order."""
    count = digest = 0
    for rows in _pages(table, connection):
        count += len(rows)
        digest += sum(
            int.from_bytes(hashlib.sha256(repr(tuple(row)).encode()).digest()) for row in rows
        )
    return count, digest


def _pages(table: Table, connection: Connection) -> Iterator[Sequence[Row[Any]]]:
    return connection.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)).partitions()
