"""SQL off the event loop: one thread, one connection, and one commit for all who wait."""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import structlog
from sqlalchemy import Connection
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from agents.runs.backend import backend_for

log = structlog.get_logger()

T = TypeVar("T")

# Units that share a commit, and so its fsync. A stop in another process waits for such a batch.
BATCH, BATCH_SECONDS = 64, 0.01
RETRY_SECONDS = 1
CLOSE_SECONDS = 2
LOG_SECONDS = 10


class StorageError(Exception):
    """The database cannot be used just now. Nothing of the failed transaction was kept."""


@dataclass(slots=True)
class _Unit:
    work: Callable[[Connection], Any] | None  # None ends the thread
    future: asyncio.Future[Any]
    urgent: bool
    patient: bool
    result: Any = None
    error: Exception | None = None


class Database:
    def __init__(self, place: Path | str) -> None:
        """A path is a SQLite file, and a string is a PostgreSQL URL."""
        self.place = place
        self._backend = backend_for(place)
        self._urgent: deque[_Unit] = deque()
        self._usual: deque[_Unit] = deque()
        self._woken = threading.Event()
        self._quiet_until = 0.0

    async def open(self) -> None:
        """Create or upgrade the schema."""
        try:
            connection = await asyncio.to_thread(self._backend.engine.connect)
        except DBAPIError as error:
            raise self._explain(error) from None
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._serve, args=(connection, loop), daemon=True).start()
        try:
            await self.run(self._backend.prepare)
        except Exception:
            await self.close()
            raise

    async def close(self) -> None:
        with contextlib.suppress(StorageError, TimeoutError):  # the server may be down
            await asyncio.wait_for(self._submit(None), CLOSE_SECONDS)
        self._backend.engine.dispose()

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
        self._put(_Unit(work, future, urgent, patient))
        return future

    def _put(self, unit: _Unit) -> None:
        (self._urgent if unit.urgent else self._usual).append(unit)
        if not self._woken.is_set():
            self._woken.set()

    def _next(self) -> _Unit:
        while not (waiting := self._urgent or self._usual):
            self._woken.wait()
            self._woken.clear()
        return waiting.popleft()

    def _serve(self, connection: Connection, loop: asyncio.AbstractEventLoop) -> None:
        closing = False
        while not closing:
            batch = [self._next()]
            self._commit(connection, batch, grow=True)
            if closing := any(unit.work is None for unit in batch):
                connection.close()
            with contextlib.suppress(RuntimeError):  # the loop has not waited for us
                loop.call_soon_threadsafe(self._resolve, batch)

    def _commit(
        self, connection: Connection, batch: list[_Unit], *, grow: bool = False, again: bool = False
    ) -> None:
        try:
            self._transact(connection, batch, grow)
        except Exception as error:
            if len(batch) > 1:
                for unit in batch:
                    self._commit(connection, [unit])
            elif not isinstance(error, DBAPIError) or isinstance(error, IntegrityError | DataError):
                batch[0].error = error  # no waiting would mend it
            elif error.connection_invalidated and not again:  # the server may be back already
                self._commit(connection, batch, again=True)
            else:
                batch[0].error = self._explain(error)

    def _transact(self, connection: Connection, batch: list[_Unit], grow: bool) -> None:
        committing = False
        try:
            with connection.begin():
                self._backend.begin(connection)
                due = time.monotonic() + BATCH_SECONDS
                for unit in batch:
                    unit.result = unit.work(connection) if unit.work else None
                    if grow and len(batch) < BATCH and time.monotonic() < due:
                        self._grow(batch)
                self._backend.seal(connection)
                committing = True
        except DBAPIError:
            if not (committing and self._backend.committed(connection)):
                raise

    def _grow(self, batch: list[_Unit]) -> None:
        """Urgent work joins the batch under way, and no other work may follow it there."""
        if self._urgent or (self._usual and not batch[-1].urgent):
            batch.append(self._next())

    def _explain(self, error: DBAPIError) -> StorageError:
        return StorageError(self._backend.explain(str(error.orig)))

    def _resolve(self, batch: list[_Unit]) -> None:
        for unit in batch:
            error, unit.error = unit.error, None
            if unit.future.cancelled():
                continue
            if unit.patient and isinstance(error, StorageError):
                if time.monotonic() > self._quiet_until:
                    self._quiet_until = time.monotonic() + LOG_SECONDS
                    log.error(str(error))
                unit.future.get_loop().call_later(RETRY_SECONDS, self._put, unit)
            elif error:
                unit.future.set_exception(error)
            else:
                unit.future.set_result(unit.result)
