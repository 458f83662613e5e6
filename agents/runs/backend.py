"""What differs between the two databases. On both, transactions run one after another."""

import contextlib
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import URL, Connection, Engine, create_engine, event

from agents.runs.migrations import upgrade

# `secure_delete` keeps what was erased from staying in the file's free pages.
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")


class Backend(Protocol):
    engine: Engine

    def prepare(self, connection: Connection) -> None:
        """Create or upgrade the schema."""

    def begin(self, connection: Connection) -> None:
        """Wait until no other process is in a transaction."""

    def seal(self, connection: Connection) -> None:
        """Last before COMMIT: leave what `committed` looks for."""

    def committed(self, connection: Connection) -> bool:
        """After an error from COMMIT: whether the transaction took effect all the same."""

    def explain(self, cause: str) -> str: ...


def backend_for(place: Path | str) -> Backend:
    """A path is a SQLite file, and a string is a PostgreSQL URL."""
    if isinstance(place, Path):
        return SQLite(place)
    from agents.runs.cluster.postgres import PostgreSQL

    return PostgreSQL(place)


class SQLite:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "check_same_thread": False, "timeout": 30},
            hide_parameters=True,  # errors reach the log, and parameters are people's words
        )
        event.listen(self.engine, "do_connect", self._create)
        event.listen(self.engine, "connect", _configure)

    def _create(self, *_: object) -> None:
        """For its owner alone, whatever its folder allows. SQLite explains any failure next."""
        if str(self._path) != ":memory:":
            with contextlib.suppress(OSError):
                self._path.touch(0o600, exist_ok=False)

    def prepare(self, connection: Connection) -> None:
        upgrade(connection)

    def begin(self, connection: Connection) -> None:
        """A reader that turns writer fails, where one that starts as a writer waits."""
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def seal(self, connection: Connection) -> None:
        pass

    def committed(self, connection: Connection) -> bool:
        connection.connection.rollback()  # a failed COMMIT can leave its transaction open
        return False

    def explain(self, cause: str) -> str:
        return (
            f"Cannot use {self._path}: {cause}. Check that its disk has free space and that this "
            "user may write there, or set TASKTHREAD_DATA_DIR to another folder."
        )


def _configure(connection: Any, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
