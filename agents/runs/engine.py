"""The only way a run changes: one transaction for its state and notices, then its jobs."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog
from sqlalchemy import Connection

from agents import context
from agents.memory import forgetting
from agents.runs import channels, inbox, notices, outbox, outcomes, steering, store, tool_use
from agents.runs.advance import Job, advance, jobs
from agents.runs.change import Change
from agents.runs.database import Database
from agents.runs.inbox import Entry, Role
from agents.runs.lines import Line, Lines
from agents.runs.run import Limits, Refused, Run
from agents.runs.scheduler import Scheduler
from agents.runs.steering import Command, Said

log = structlog.get_logger()

Transition = Callable[[Run], Run]


@dataclass(frozen=True, slots=True)
class _Saved:
    old: Run
    new: Run
    change: Change
    started: list[Job]
    ended: list[Job]


class Engine:
    def __init__(self, database: Database, scheduler: Scheduler, limits: Limits) -> None:
        self.database = database
        self.limits = limits
        self.lines = Lines()
        self.watchers: list[Callable[[Change], None]] = []  # hear of every process's changes
        self._scheduler = scheduler

    async def start(
        self, said: Said, *, addressed: bool = True, background: str = "", unread: bool = False
    ) -> Run | None:
        """Open a run, unless this message or its thread has one. The run may come back `unread`."""
        steering.check_length(said.text, self.limits)

        def work(connection: Connection) -> _Saved | None:
            channel, thread = said.channel, said.thread
            if inbox.find(connection, channel, said.message):
                return None
            if store.in_thread(connection, channel, thread):
                return None
            if store.has_active(connection, said.author, self.limits.runs_per_person):
                raise Refused(
                    f"You have {self.limits.runs_per_person} runs going, which is my limit for one "
                    "person. Please post this again when some have ended, or stop a few."
                )
            run = Run(0, channel, thread, said.message, said.author, said.text, said.at)
            run = run._replace(addressed=addressed, background=background, unread=True)
            if own := channels.find(connection, channel):
                run = run._replace(task_cap=own.task_cap, spend_cap=own.spend_cap)
            old = store.create(connection, run)
            inbox.record(connection, _entry(said, old.id, Role.OBJECTIVE))
            new = steering.attach(old, said.files, self.limits).telling(notices.Opened())
            new = new._replace(unread=unread or inbox.overtaken(connection, channel, thread))
            if said.late:
                new = steering.hold(new, notices.Hold.DOWNTIME)
            return self._save(connection, old, new)

        async with self.lines.turn(Line.OPENING):
            return await self._commit(work)

    async def hear(self, run_id: int, said: Said) -> None:
        entry = _entry(said, run_id, Role.STEER)
        await self.change(
            run_id,
            lambda run: steering.hear(run, said, self.limits),
            provided=lambda connection: inbox.record(connection, entry),
            urgent=True,
        )

    async def edit(self, run_id: int, said: Said) -> None:
        entry = _entry(said, run_id, Role.STEER)
        await self.change(
            run_id,
            lambda run: steering.edit(run, said, self.limits),
            provided=lambda connection: inbox.record_edit(connection, entry),
        )

    async def obey(self, run_id: int, command: Command, at: float) -> Run | None:
        return await self.change(run_id, lambda run: steering.obey(run, command, at), urgent=True)

    async def abandon(self, run_id: int) -> None:
        """Stop and forget a run whose thread is gone, in silence."""

        def discard(connection: Connection) -> bool:
            outbox.discard(connection, run_id)
            forgetting.forget_run(connection, run_id)
            return True

        def stop(run: Run) -> Run:
            return steering.stop(run)._replace(notices=(), unread=False)

        await self.change(run_id, stop, provided=discard, urgent=True, patient=True)

    async def report(
        self, job: Job, transition: Transition, *, also: Callable[[Connection], None] | None = None
    ) -> Run | None:
        """Commit a job's outcome, unless the job has been replaced or cancelled meanwhile."""

        def work(connection: Connection) -> _Saved | None:
            old = store.load(connection, job.run_id)
            if job not in jobs(old):
                return None
            if also:
                also(connection)
            return self._save(connection, old, transition(old))

        return await self._commit(work, patient=True)

    async def retake(self, job: Job) -> None:
        """Hand out anew a job that its process will not finish, if it is still wanted."""

        def work(connection: Connection) -> _Saved | None:
            old = store.load(connection, job.run_id)
            if job not in jobs(old):
                return None
            return self._save(connection, old, outcomes.given_back(old, job), again=job)

        await self._commit(work, patient=True)

    def announce(self, change: Change) -> None:
        for watcher in self.watchers:
            watcher(change)

    async def recover(self, alive_at: float) -> None:
        """Take over the runs of a process that has ended. They wait until they are caught up."""
        found = await self.database.run(store.interrupted)
        await asyncio.gather(
            *(self.change(id, lambda run: outcomes.restarted(run, alive_at)) for id in found)
        )

    async def load(self, run_id: int, *, patient: bool = False) -> Run:
        return await self.database.run(lambda c: store.load(c, run_id), patient=patient)

    async def change(
        self,
        run_id: int,
        transition: Transition,
        *,
        provided: Callable[[Connection], bool] | None = None,
        urgent: bool = False,
        patient: bool = False,
    ) -> Run | None:
        """The changed run, or None if nothing changed. `provided` runs in the same transaction."""

        def work(connection: Connection) -> _Saved | None:
            if provided and not provided(connection):
                return None
            old = store.load(connection, run_id)
            new = transition(old)
            return None if new == old else self._save(connection, old, new)

        return await self._commit(work, urgent=urgent, patient=patient)

    def _save(self, connection: Connection, old: Run, new: Run, again: Job | None = None) -> _Saved:
        now = time.time()
        new = advance(tool_use.voided(old, new), self.limits, now)
        store.save(connection, old, new)
        outbox.add(connection, new)
        context.remember(connection, new, now)
        before, after, change = jobs(old), jobs(new), Change.of(new)
        started = [job for job in after if job not in before or job == again]
        ended = [job for job in before if job not in after]
        self._scheduler.record(connection, change, started, ended)
        return _Saved(old, new, change, started, ended)

    async def _commit(self, work: Callable[[Connection], _Saved | None], **how: bool) -> Run | None:
        committed = self.database.run(work, **how)
        # A callback, so that jobs follow in commit order, and even if the caller is cancelled.
        committed.add_done_callback(self._follow)
        saved = await asyncio.shield(committed)
        return saved.new if saved else None

    def _follow(self, committed: asyncio.Future[_Saved | None]) -> None:
        if committed.exception() or not (saved := committed.result()):
            return
        for job in saved.ended:
            self._scheduler.cancel(job)
        for job in saved.started:
            self._scheduler.start(job)
        old, new = saved.old, saved.new
        if not old.version or (old.state, old.hold) != (new.state, new.hold):
            log.info("run", run=new.id, channel=new.channel, state=new.state, hold=new.hold)
        self.announce(saved.change)


def _entry(said: Said, run_id: int, role: Role) -> Entry:
    return Entry(said.channel, said.message, run_id, role, said.at, said.digest)
