"""APScheduler dispatches jobs and timers. It holds nothing that the tables cannot rebuild."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger

from agents.runs.advance import Job


class Scheduler:
    def __init__(self) -> None:
        # By default APScheduler drops a job that starts a second late.
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._wanted: dict[Job, asyncio.Task[object] | None] = {}
        self._running: set[asyncio.Task[object]] = set()

    def open(self, perform: Callable[[Job], Awaitable[None]]) -> None:
        self._perform = perform
        self._scheduler.start()

    async def close(self) -> None:
        self._scheduler.pause()
        for job in list(self._wanted):
            self.cancel(job)
        if self._running:
            await asyncio.wait(self._running, timeout=2)
        self._scheduler.shutdown(wait=False)

    def start(self, job: Job) -> None:
        self._wanted[job] = None
        when = datetime.now(UTC) + timedelta(seconds=job.delay)
        self._scheduler.add_job(self._run, DateTrigger(when, UTC), (job,), name=job.kind)

    def cancel(self, job: Job) -> None:
        if task := self._wanted.pop(job, None):
            task.cancel()

    def every(
        self, seconds: float, action: Callable[[], Awaitable[None]], *, now: bool = False
    ) -> Callable[[], None]:
        """Returns what ends it."""

        async def tick() -> None:
            with contextlib.suppress(asyncio.CancelledError):
                await action()

        first = datetime.now(UTC) + timedelta(seconds=0 if now else seconds)
        job = self._scheduler.add_job(
            tick, IntervalTrigger(seconds=seconds, timezone=UTC), next_run_time=first
        )
        return lambda: job.remove()

    async def _run(self, job: Job) -> None:
        if job not in self._wanted or self._wanted[job]:
            return
        task = self._wanted[job] = asyncio.current_task()
        assert task
        self._running.add(task)
        try:
            # APScheduler would log each cancelled job as a crash.
            with contextlib.suppress(asyncio.CancelledError):
                await self._perform(job)
        finally:
            self._running.discard(task)
            if self._wanted.get(job) is task:
                del self._wanted[job]
