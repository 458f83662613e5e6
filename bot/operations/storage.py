"""Where the database is, and how a command gets at it while `serve` may be running."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
from sqlalchemy import URL, BigInteger, Connection, NullPool, create_engine, func, literal, select
from sqlalchemy.exc import DBAPIError

from agents.runs.backend import backend_for
from agents.runs.migrations import NewerDatabase, is_current
from bot.settings import Settings, SetupError

FILE = "taskthread.db"


class NoDatabase(SetupError):
    pass


def place_of(settings: Settings, *, of_try: bool = False) -> Path | str:
    return settings.data_dir / "try.db" if of_try else settings.database


@contextmanager
def snapshot(settings: Settings, *, of_try: bool = False) -> Iterator[Connection]:
    """The database as it is now. Nothing can be written, and no writer is held up."""
    place = place_of(settings, of_try=of_try)
    try:
        with _file(place.absolute()) if isinstance(place, Path) else _server(place) as connection:
            yield connection
    except NewerDatabase as error:
        raise SetupError(str(error)) from None


@contextmanager
def _server(url: str) -> Iterator[Connection]:
    backend = backend_for(url)
    try:
        with backend.engine.connect() as connection:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection
    except DBAPIError as error:
        raise SetupError(backend.explain(str(error.orig))) from None
    finally:
        backend.engine.dispose()


@contextmanager
def _file(path: Path) -> Iterator[Connection]:
    url = URL.create("sqlite", database=path.as_uri(), query={"mode": "ro", "uri": "true"})
    try:
        path.stat()
    except FileNotFoundError:
        raise NoDatabase(
            f"There is no database at {path}. Check TASKTHREAD_DATA_DIR, and that this is the "
            "user and the folder that Taskthread runs in."
        ) from None
    except OSError as error:
        raise _unreadable(path, error.strerror) from None
    try:
        with create_engine(url, poolclass=NullPool).connect() as connection:
            connection.exec_driver_sql("BEGIN")  # the driver begins none for a read
            yield connection
    except DBAPIError as error:
        raise _unreadable(path, error.orig) from None


def require_current(connection: Connection) -> None:
    if not is_current(connection):
        raise SetupError(
            "The database is from an older Taskthread. Start this one once, which upgrades it."
        )


@contextmanager
def sole_use(path: Path) -> Iterator[None]:
    path = path.resolve()
    lock = filelock.FileLock(f"{path}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise SetupError(
            f"Another Taskthread is already running on {path}. Stop it first, or set "
            "TASKTHREAD_DATA_DIR to another folder."
        ) from None
    except OSError as error:
        raise SetupError(f"Cannot write beside {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def without_serve(place: Path | str) -> Iterator[None]:
    """Refuses if a `serve` is running, and keeps one from taking the lead meanwhile."""
    if isinstance(place, Path):
        with sole_use(place):
            yield
        return
    from agents.runs.cluster.postgres import LEADER_LOCK

    with _server(place) as connection:
        if not connection.scalar(
            select(func.pg_try_advisory_lock(literal(LEADER_LOCK, BigInteger)))
        ):
            raise SetupError("Taskthread is running on this database. Stop it first.")
        connection.commit()  # the lock lasts as long as the connection
        yield


def _unreadable(path: Path, cause: object) -> SetupError:
    return SetupError(
        f"Cannot read {path}: {cause}. Run this as the user that owns it, and check "
        "TASKTHREAD_DATA_DIR. If it is damaged, restore a backup (docs/operations.md)."
    )
