"""One life of the bot: the real parts, wired as `serve` wires them, until a crash."""

import asyncio
import contextlib
from pathlib import Path
from types import SimpleNamespace

from slack_bolt.request.async_request import AsyncBoltRequest

from agents.learning import Learner
from agents.model.budget import Budget
from agents.model.caller import Caller
from agents.runs.database import Database, StorageError
from agents.runs.engine import Engine
from agents.runs.jobs import Jobs
from agents.runs.lines import AT_ONCE, Lines
from agents.runs.scheduler import Scheduler, Worker
from bot import process, serve
from bot.wording import Wording
from handlers.team import Identity, Team
from tests.simulation.model import Model, Recall, toolbox
from tests.simulation.slack import Line
from tests.standins.slack_workspace import BOT, BOT_USER, TEAM

ME = Identity(TEAM, None, BOT_USER, BOT, "https://team.example/", 0)
PULSE_SECONDS = 30


class SteppedDatabase(Database):
    """Batches are committed when the schedule says, on a connection that outlives the process."""

    def __init__(self, process):
        super().__init__(Path("simulation"))
        self._process, self._world = process, process.world
        self._due = False

    def _put(self, unit):
        super()._put(unit)
        self._wake()

    def _wake(self):
        if self._process.alive and not self._due and (self._urgent or self._usual):
            self._due = True
            self._world.after(self._world.rng.choice((0, 0.001, 0.001, 0.03)), self._step)

    def _step(self):
        world = self._world
        if not self._process.alive or world.crashes("before a commit"):
            return
        batch = [self._next()]
        if world.fails("disk", 0.03):
            batch += [self._next() for _ in range(len(self._urgent) + len(self._usual))]
            for unit in batch:
                unit.error = StorageError("The disk is full.")
        else:
            self._commit(world.connection, batch, grow=True)
            world.counts["commits"] += 1
            world.promise.committed()
        if not world.crashes("after a commit"):
            self._resolve(batch)
            self._due = False
            self._wake()


class SteppedScheduler(Scheduler):
    def __init__(self, process):
        self._process = process
        self._wanted, self._running, self._duties = {}, set(), {}

    def open(self, perform):
        self._worker = Worker(perform, None, None)

    def start(self, job):
        if self._process.alive:
            self._wanted[job] = None
            lag = self._process.world.rng.choice((0, 0, 0.2))
            self._process.world.after(job.delay + lag, self._process.spawn, self._run, job)


class Process:
    def __init__(self, world):
        self.world = world
        self.alive = True
        self.bolt = None  # once it listens
        self._tasks = []
        self.spawn(self._serve)

    def spawn(self, work, *arguments):
        if self.alive:
            self._tasks.append(task := asyncio.create_task(work(*arguments)))
            task.add_done_callback(self._ended)

    async def acknowledges(self, payload):
        request = AsyncBoltRequest(mode="socket_mode", body=payload)
        return (await self.bolt.async_dispatch(request)).status == 200 and self.alive

    def _ended(self, task):
        if not task.cancelled() and (error := task.exception()) and self.alive:
            self.world.broke(f"an error escaped: {error!r}")

    async def _serve(self):
        world = self.world
        database, scheduler = SteppedDatabase(self), SteppedScheduler(self)
        engine = Engine(database, scheduler, world.limits)
        engine.lines = Lines(world.rng.choice((1, AT_ONCE)))
        budget = Budget(database, "model", world.caps, world.limits.parallel_tasks)
        caller = Caller(Model(self), budget, world.rng.choice((2, 64)))
        learner = Learner(engine.database, caller)
        scheduler.open(Jobs(engine, caller, Recall(self), toolbox(self), learner).perform)
        wording = Wording(world.caps, world.limits)
        core = SimpleNamespace(engine=engine, scheduler=scheduler, budget=budget, wording=wording)
        core.memory = None  # only slash commands use it
        team = Team(Line(self), ME, frozenset(), frozenset())
        try:
            await process.take_over(core)
            serve.deliver(core, team)
            bolt, self.catch_up = await serve.handle(core, team, None, contextlib.AsyncExitStack())
        except StorageError:
            return world.crash("at start-up, on a full disk")
        self.bolt = bolt
        world.installed.set()
        self.catch_up.request()
        while True:
            await asyncio.sleep(PULSE_SECONDS)
            with contextlib.suppress(StorageError):
                await process.pulse(core)
                await self.catch_up.pulse(listening=True)
