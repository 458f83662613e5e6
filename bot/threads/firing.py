"""Fires the schedules that are due: each firing opens a thread once, and starts a run in it."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import structlog
from sqlalchemy import Connection

from agents.memory import entries
from agents.runs import steering
from agents.runs import store as runs
from agents.runs.database import StorageError
from agents.runs.engine import Engine
from agents.runs.run import Refused, Run
from agents.runs.scheduler import Scheduler
from agents.runs.steering import Said
from agents.schedules import schedule as rules
from agents.schedules import store
from agents.schedules.schedule import Schedule, Standing
from bot.threads.posting import Poster, label
from handlers.inert import escape, short
from handlers.layout import section
from handlers.slack import SlackRefused, SlackUnsure
from handlers.team import Team, channel_of

log = structlog.get_logger()

LOOK_SECONDS = 2.0
RETRY_SECONDS = 5.0
CLOCK_MARGIN = 60  # between our clock and Slack's
SKIPPED = "This run has not ended, so I have skipped its schedule's next firing."


class Firings:
    def __init__(self, team: Team, engine: Engine, scheduler: Scheduler) -> None:
        self._team = team
        self._engine = engine
        self._database = engine.database
        self._scheduler = scheduler
        self._poster = Poster(team)
        self._workers: dict[int, asyncio.Task[None]] = {}
        self._serving = False

    async def serve(self) -> None:
        """Runs until it is cancelled, in one process at a time. The table is its only state."""
        self._serving = True
        remove = self._scheduler.every(LOOK_SECONDS, self._look, now=True)
        try:
            await asyncio.Event().wait()
        finally:
            self._serving = False
            remove()
            for worker in self._workers.values():
                worker.cancel()

    async def _look(self) -> None:
        with contextlib.suppress(StorageError):  # whoever has work to save reports it
            for id in await self._database.run(partial(store.review, now=time.time())):
                if self._serving and id not in self._workers:
                    self._workers[id] = asyncio.create_task(self._attend(id))

    async def _attend(self, id: int) -> None:
        try:
            schedule = await self._database.run(partial(store.find, id=id))
            if schedule and schedule.state == Standing.FAILING:
                await self._tell(schedule)
            elif schedule:
                try:
                    await self._fire(schedule)
                except SlackRefused as refusal:
                    if refusal.bad_token:
                        raise
                    why = f"Slack would not let me open its thread ({escape(refusal.code)})"
                    await self._fail(schedule, why)
        except Exception as error:
            expected = isinstance(error, SlackUnsure | SlackRefused | StorageError)
            log.warning(
                "a firing will be tried again",
                schedule=id,
                error=repr(error),
                exc_info=not expected,
            )
            await asyncio.sleep(RETRY_SECONDS)
        finally:
            del self._workers[id]

    async def _fire(self, schedule: Schedule) -> None:
        name = f"schedule {schedule.id} {schedule.next_at:.0f}"
        last, answered = await self._database.run(partial(_earlier, schedule=schedule))
        # A thread that was opened gets its run, whatever has become of the schedule since.
        if ts := await self._posted_before(schedule, name):
            await self._start(schedule, ts, answered, found=True)
        elif not rules.is_due(schedule, time.time()):
            await self._change(schedule, rules.settled)
        elif cause := await self._why_not_theirs(schedule):
            await self._change(schedule, partial(rules.halted, cause=cause))
        elif last and rules.is_in_the_way(last):
            await self._change(schedule, partial(rules.skipped, live=last, now=time.time()))
            await self._remark(last.channel, last.thread, SKIPPED)
        else:
            if last and rules.is_stranded(last):
                await self._engine.change(last.id, steering.stop)
            if ts := await self._post(schedule, name, _opening(schedule)):
                await self._start(schedule, ts, answered, found=False)

    async def _start(
        self, schedule: Schedule, ts: str, answered: Run | None, *, found: bool
    ) -> None:
        at = (found and schedule.posting_since) or time.time()
        said = Said(schedule.channel, ts, ts, schedule.owner, schedule.objective, float(ts))
        background = rules.background(schedule, answered)
        try:
            await self._engine.start(said, background=background, unread=found)
        except Refused as refusal:
            await self._fail(schedule, "its owner had too many runs going")
            return await self._remark(schedule.channel, ts, str(refusal))

        def work(connection: Connection) -> None:
            run_id = runs.in_thread(connection, schedule.channel, ts)
            store.change(connection, schedule.id, lambda s: rules.fired(s, run_id, answered, at))

        return await self._database.run(work)

    async def _why_not_theirs(self, schedule: Schedule) -> str:
        channel = channel_of(schedule.channel)
        if not (await self._team.person(schedule.owner)).member:
            return "its owner is no longer a full member of this workspace"
        if await self._team.is_shut_out(schedule.owner, channel):
            return "its owner has left this private channel"
        return ""

    async def _tell(self, schedule: Schedule) -> None:
        """In its channel, or failing that to its owner."""
        text = (
            f"<@{schedule.owner}> I have paused schedule {schedule.id} "
            f"(“{short(schedule.objective, 150)}”), because {schedule.cause}. Its owner or an "
            f"admin can start it again with `/taskthread schedules resume {schedule.id}`."
        )
        name = f"paused {schedule.id} {schedule.next_at:.0f}"
        try:
            if not await self._posted_before(schedule, name):
                await self._post(schedule, name, text)
        except SlackRefused as refusal:
            if refusal.bad_token:
                raise
            with contextlib.suppress(SlackRefused, SlackUnsure):
                await self._team.slack.post(schedule.owner, text=text, blocks=[section(text)])
        await self._change(schedule, rules.told)

    async def _posted_before(self, schedule: Schedule, name: str) -> str | None:
        if schedule.posting_since is None:
            return None
        oldest = f"{schedule.posting_since + self._team.me.skew - CLOCK_MARGIN:.6f}"
        return await self._poster.in_channel(channel_of(schedule.channel), oldest, label(name))

    async def _post(self, schedule: Schedule, name: str, text: str) -> str | None:
        """None if someone has paused, resumed or deleted the schedule meanwhile."""
        marked = await self._change(schedule, lambda s: replace(s, posting_since=time.time()))
        if not marked or (marked.state, marked.next_at) != (schedule.state, schedule.next_at):
            return None
        posted = await self._team.slack.post(
            channel_of(schedule.channel), text=text, blocks=[section(text)], metadata=label(name)
        )
        return str(posted["ts"])

    async def _fail(self, schedule: Schedule, cause: str) -> None:
        await self._change(schedule, lambda s: rules.failed(rules.moved_on(s, time.time()), cause))

    async def _remark(self, key: str, thread: str, text: str) -> None:
        with contextlib.suppress(SlackRefused, SlackUnsure):
            await self._team.slack.post(channel_of(key), thread_ts=thread, text=text)

    async def _change(
        self, schedule: Schedule, transition: Callable[[Schedule], Schedule]
    ) -> Schedule | None:
        return await self._database.run(lambda c: store.change(c, schedule.id, transition))


def _earlier(connection: Connection, schedule: Schedule) -> tuple[Run | None, Run | None]:
    """The last firing, and the latest whose answer the channel remembers."""
    ids = schedule.last_run, schedule.answered_run
    found = [runs.load(connection, id) if id else None for id in ids]
    answered = (run for run in found if run and entries.has_answer(connection, run.id))
    return found[0], next(answered, None)


def _opening(schedule: Schedule) -> str:
    when = short(schedule.timing.describe(), 200)
    return f"{short(schedule.objective, 2_500)}\n_Schedule {schedule.id} · {when}_"
