"""One schedule: a seed decides what people do, what fails, and where the process dies."""

import asyncio
import itertools
import random
import traceback
from collections import Counter
from unittest import mock

import structlog

from agents.model.budget import Caps
from agents.model.prices import Price, Rates
from agents.runs.backend import SQLite
from agents.runs.migrations import upgrade
from agents.runs.run import Limits
from agents.runs.tables import metadata
from tests.simulation import clock
from tests.simulation.people import People
from tests.simulation.process import Process
from tests.simulation.promise import Promise
from tests.simulation.slack import Workspace

PRICE = Price((Rates(2_000_000, 10_000_000, 200_000),))
MOST_CRASHES = 3
LONGEST_WAIT = 900  # seconds without faults, for everything to come to rest


class World:
    def __init__(self, seed, connection):
        self.seed, self.connection = seed, connection
        self.rng = rng = random.Random(seed)
        self.limits = Limits(parallel_tasks=rng.choice((1, 2, 8)), max_tasks=rng.choice((2, 25)))
        run_cap, day_cap = rng.choice(((2, 50), (2, 50), (2, 50), (0.08, 50), (2, 0.15)))
        self.caps = Caps(PRICE, int(run_cap * 1e6), int(day_cap * 1e6))
        self.story, self.counts, self.breach = [], Counter(), None
        self._fault_rate = rng.choice((0, 0.1, 0.25))
        self._crash_rate = rng.choice((0, 0.01, 0.04))
        self._crashes = 0
        self._numbers = itertools.count(1)

    async def play(self):
        self._loop, self._main = asyncio.get_running_loop(), asyncio.current_task()
        self._loop.set_exception_handler(self._on_error)
        self.slack, self.promise = Workspace(self), Promise(self)
        self.people = People(self)
        self.installed = asyncio.Event()
        self.process = Process(self)
        await self.installed.wait()
        for _ in range(self.rng.randint(1, 8)):
            await asyncio.sleep(0.001)
            self.people.act()
            await asyncio.sleep(self.rng.choice((0, 0.3, 1, 3, 8, 15)) * self.rng.random())
        await asyncio.sleep(self.rng.uniform(0, 15))
        self._fault_rate = self._crash_rate = 0
        while not (self.process.alive and self.process.bolt):
            await self._restarted.wait()
            await asyncio.sleep(1)
        if await self._comes_to_rest():
            self.promise.ended()
        else:
            self.broke("a run went silent, or never ends")
        self._kill()

    async def _comes_to_rest(self):
        for _ in range(LONGEST_WAIT // 3):
            await asyncio.sleep(3)
            behind = self.slack.in_flight or self.process.catch_up._behind
            if self.breach or (not behind and self.promise.at_rest()):
                return True
        return False

    def after(self, seconds, action, *arguments):
        self._loop.call_later(seconds, action, *arguments)

    def unique(self, kind):
        return f"{kind}-{next(self._numbers)}"

    def tell(self, what):
        self.story.append(f"{self._loop.time():9.3f} {what}")

    def broke(self, how):
        self.tell(f"BROKEN: {how}")
        self.breach = self.breach or how

    def fails(self, what, weight):
        if failed := self.rng.random() < self._fault_rate * weight:
            self.counts[f"faults: {what}"] += 1
            self.tell(f"fault: {what}")
        return failed

    def crashes(self, where, weight=1):
        if self._crashes < MOST_CRASHES and self.rng.random() < self._crash_rate * weight:
            self.crash(where)
        return not self.process.alive

    def crash(self, where):
        self._crashes += 1
        self.counts[f"crashes {where}"] += 1
        self.tell(f"crash {where}")
        self._kill()
        self._restarted = asyncio.Event()
        self.after(self.rng.choice((0.5, 0.5, 0.5, 0.5, 5, 5, 60, 7200)), self._restart)

    def _restart(self):
        self.tell("restart")
        self.process = Process(self)
        self._restarted.set()

    def _kill(self):
        """Whatever the dying tasks still try reaches neither the database nor a service."""
        self.process.alive = False
        for task in asyncio.all_tasks() - {self._main}:
            task.cancel()

    def _on_error(self, loop, context):
        if "handle" in context:
            self.broke(f"an error escaped: {context['exception']!r}")

    def _on_log(self, logger, level, event):
        if event.get("exc_info") and self.process.alive:
            self.tell(f"log: {event}\n{traceback.format_exc()}")
            if event["event"] == "job crashed":
                self.broke("a job crashed")
        raise structlog.DropEvent


def simulate(seeds):
    """Yields each seed's world, once it has been played."""
    logging = structlog.get_config()
    engine = SQLite(":memory:").engine
    with engine.connect() as connection:
        with connection.begin():
            upgrade(connection)
        for seed in seeds:
            with connection.begin():
                for table in (*reversed(metadata.sorted_tables), "sqlite_sequence"):
                    connection.exec_driver_sql(f"DELETE FROM {table}")
            connection.info.clear()
            world = World(seed, connection)
            structlog.configure(processors=[world._on_log], cache_logger_on_first_use=False)
            try:
                with mock.patch("agents.model.caller.random", world.rng):
                    clock.run(world.play())
            finally:
                structlog.configure(**logging)
            yield world
    engine.dispose()
