"""SQL off the event loop: one thread, one connection, and one commit for all who wait."""

import asyncio
import itertools
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import structlog
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError, IntegrityError

from agents.runs.migrations import upgrade

log = structlog.get_logger()

T = TypeVar("T")

# Units that share a commit, and so its fsync. A stop waits for one such batch at most.
BATCH = 24
RETRY_SECONDS = 2


class StorageError(Exception):
    """The database cannot be used just now. Nothing of the failed transaction was kept."""


@dataclass(order=True, slots=True)
class _Unit:
    rank: tuple[bool, int]
    work: Callable[[Connection], Any] | None = field(compare=False)  # None ends the thread
    future: asyncio.Future[Any] = field(compare=False)
    patient: bool = field(compare=False)
    result: Any = field(default=None, compare=False)
    error: Exception | None = field(default=None, compare=False)


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "check_same_thread": False, "timeout": 30},
            hide_parameters=True,  # errors reach the log, and parameters are people's words
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        self._units: queue.PriorityQueue[_Unit] = queue.PriorityQueue()
        self._numbers = itertools.count()

    async def open(self) -> None:
        """Create or upgrade the schema."""
        try:
            connection = await asyncio.to_thread(self._engine.connect)
        except DBAPIError as error:
            raise self._explain(error) from None
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._serve, args=(connection, loop), daemon=True).start()
        try:
            await self.run(upgrade)
        except Exception:
            await self.close()
            raise

    async def close(self) -> None:
        await self._submit(None)
        self._engine.dispose()

    def run(
        self, work: Callable[[Connection], T], *, urgent: bool = False, patient: bool = False
    ) -> asyncio.Future[T]:
        """Do `work` atomically; the future resolves once it is committed, in commit order.

        Cancelling the future does not undo the work. `work` runs again if another unit of its
        batch fails, so it must change nothing but the database. Patient work waits out a
        `StorageError`, such as a full disk.
        """
        return self._submit(work, urgent, patient)

    def _submit(
        self, work: Callable[[Connection], T] | None, urgent: bool = False, patient: bool = False
    ) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._units.put(_Unit((not urgent, next(self._numbers)), work, future, patient))
        return future

    def _serve(self, connection: Connection, loop: asyncio.AbstractEventLoop) -> None:
        closing = False
        while not closing:
            batch = [self._units.get()]
            while len(batch) < BATCH and not self._units.empty():
                batch.append(self._units.get())
            self._commit(connection, batch)
            if closing := any(unit.work is None for unit in batch):
                connection.close()
            loop.call_soon_threadsafe(self._resolve, batch)

    def _commit(self, connection: Connection, batch: list[_Unit]) -> None:
        try:
            with connection.begin():
                for unit in batch:
                    unit.result = unit.work(connection) if unit.work else None
        except Exception as error:
            connection.connection.rollback()  # a failed COMMIT can leave its transaction open
            if len(batch) > 1:
                for unit in batch:
                    self._commit(connection, [unit])
            elif isinstance(error, DBAPIError) and not isinstance(error, IntegrityError):
                batch[0].error = self._explain(error)
            else:
                batch[0].error = error

    def _explain(self, error: DBAPIError) -> StorageError:
        return StorageError(
            f"Cannot use {self.path}: {error.orig}. Check that its disk has free space and that "
            "this user may write there, or set TASKTHREAD_DATA_DIR to another folder."
        )

    def _resolve(self, batch: list[_Unit]) -> None:
        for unit in batch:
            error, unit.error = unit.error, None
            if unit.future.cancelled():
                continue
            if unit.patient and isinstance(error, StorageError):
                log.error(str(error))
                unit.future.get_loop().call_later(RETRY_SECONDS, self._units.put, unit)
            elif error:
                unit.future.set_exception(error)
            else:
                unit.future.set_result(unit.result)


def _configure(connection: Any, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    """Take the write lock first: a reader that turns writer fails where a writer would wait."""
    connection.connection.cursor().execute("BEGIN IMMEDIATE")
