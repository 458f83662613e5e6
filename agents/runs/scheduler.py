"""APScheduler dispatches jobs and timers. It holds nothing that the tables cannot rebuild."""

import asyncio
import contextlib
import contextvars
import itertools
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger
from sqlalchemy import Connection

from agents.runs.advance import Job
from agents.runs.change import Change

log = structlog.get_logger()

ALIVE_SECONDS = 3

Action = Callable[[], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Worker:
    perform: Callable[[Job], Awaitable[None]]
    # Hands a job out again, given the seconds since its process was last heard of.
    retake: Callable[[Job, float], Awaitable[None]]
    announce: Callable[[Change], None]  # one that another process made


class Scheduler:
    """For a process that has its database to itself, and so always leads."""

    def __init__(self) -> None:
        # By default APScheduler drops a job that starts a second late.
        self._timers = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._wanted: dict[Job, asyncio.Task[object] | None] = {}
        self._numbers = itertools.count()
        self._running: set[asyncio.Task[object]] = set()
        self._duties: dict[Action, asyncio.Task[None] | None] = {}

    async def open(self, worker: Worker) -> None:
        self._worker = worker
        self._timers.start()

    def work(self) -> None:
        """Called once the last process's work has been taken over."""

    async def close(self) -> None:
        self._timers.pause()
        for job in list(self._wanted):
            self.cancel(job)
        self._set_leading(False)
        if self._running:
            await asyncio.wait(self._running, timeout=1.5)
        self._timers.shutdown(wait=False)

    def leads(self) -> bool:
        return True

    def lead(self, duty: Action) -> None:
        """Run what only one process may do, for as long as this is that process."""
        self._duties[duty] = None
        self._set_leading(self.leads())

    def record(
        self, connection: Connection, change: Change, started: list[Job], ended: list[Job]
    ) -> None:
        """Called within a change's transaction; `start` and `cancel` follow its commit."""

    def start(self, job: Job) -> None:
        self._wanted[job] = None
        when = datetime.now(UTC) + timedelta(seconds=job.delay)
        id = str(next(self._numbers))
        self._timers.add_job(self._run, DateTrigger(when, UTC), (job,), id=id, name=job.kind)

    def cancel(self, job: Job) -> None:
        if task := self._wanted.pop(job, None):
            task.cancel()

    def every(self, seconds: float, action: Action, *, now: bool = False) -> Callable[[], None]:
        """Returns what ends it. A turn that comes while the last is under way is skipped."""
        lock = asyncio.Lock()

        async def tick() -> None:
            if not lock.locked():
                async with lock:
                    with contextlib.suppress(asyncio.CancelledError):
                        await action()

        first = datetime.now(UTC) + timedelta(seconds=0 if now else seconds)
        trigger = IntervalTrigger(seconds=seconds, timezone=UTC)
        job = self._timers.add_job(tick, trigger, next_run_time=first, max_instances=2)
        return lambda: job.remove()

    async def is_alive(self) -> bool:
        """Whether a timer set for now really fires."""
        fired = asyncio.Event()

        async def fire() -> None:
            fired.set()

        self._timers.add_job(fire)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(fired.wait(), ALIVE_SECONDS)
        return fired.is_set()

    async def _run(self, job: Job, delay: float = 0) -> None:
        if job not in self._wanted or self._wanted[job]:
            return
        with self._tracked() as task:
            self._wanted[job] = task
            try:
                if delay > 0:
                    await asyncio.sleep(delay)
                await self._worker.perform(job)
            finally:
                if self._wanted.get(job) is task:
                    del self._wanted[job]

    def _set_leading(self, leading: bool) -> None:
        for duty, task in self._duties.items():
            if leading and not task:
                self._duties[duty] = asyncio.create_task(
                    self._keep(duty), context=contextvars.Context()
                )
            elif task and not leading:
                task.cancel()
                self._duties[duty] = None

    async def _keep(self, duty: Action) -> None:
        with self._tracked():
            while True:
                try:
                    return await duty()
                except Exception as error:
                    log.warning("a background duty failed, and starts again", error=repr(error))
                    await asyncio.sleep(1)

    @contextlib.contextmanager
    def _tracked(self) -> Iterator[asyncio.Task[object]]:
        """`close` waits for the task. Cancellation ends here, or it would be logged as a crash."""
        task = asyncio.current_task()
        assert task
        self._running.add(task)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                yield task
        finally:
            self._running.discard(task)
