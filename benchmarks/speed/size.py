"""Large databases and large runs."""

import array
import contextlib
import itertools
import operator
import random
import sqlite3
import statistics
import time
from functools import partial

from benchmarks.speed import probes
from tests.standins.script import Script, Task
from tests.world import until

RUNS = 100_000


async def _timings(world):
    began = time.monotonic()
    await world.spawn()
    connected = time.monotonic() - began
    runs = []

    async def recall():
        runs.append(run := world.post([], channel="C2"))
        await run.answered()
        return run.script.calls[0].started - world.slack.posted_at[run.ts]

    at_start, *recalls = [await recall() for _ in range(21)]
    world.slack.delete("C2", runs[0].ts)
    await until(lambda: not world.slack.unacknowledged, "the deletion is acknowledged")
    after_erasure = await recall()
    answers = [
        await probes.seconds_to_answer(world.post(probes.chain(3), channel=f"CN{n}"))
        for n in range(9)
    ]
    await world.kill()
    return (
        f"connected in {connected:.2f} s, 3 tasks in {statistics.median(answers) * 1000:.0f} ms, "
        f"post to planner with recall {probes.p95_ms(recalls)} (straight after the start "
        f"{at_start:.2f} s, after an erasure {after_erasure:.2f} s)"
    )


@contextlib.asynccontextmanager
async def _aging(world):
    """One finished run within, and afterwards 100,000 in one channel, each with a memory."""
    world.slack.limits = False
    await probes.warm(world)
    path = world.folder / "data" / "taskthread.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        indexed = "SELECT count(vector) = 2 AND (SELECT shown = version FROM runs) FROM memories"
        await until(lambda: database.execute(indexed).fetchone()[0], "the run has come to rest")
        await world.kill()
        yield
        _multiply(database)


async def old_database(world):
    async with _aging(world):
        new = await _timings(world)
    return f"new: {new}; {RUNS:,} runs: {await _timings(world)}"


async def stalls_on_old_database(world):
    """The slowest stop in the 8 s after each command on that channel, of one after another."""
    async with _aging(world):
        pass
    await probes.warm(world)
    home = {"type": "app_home_opened", "user": "U1", "channel": "D1", "tab": "home"}
    actions = {"home tab": partial(world.slack.event, home)}
    for words in ("status", "usage", "memory", "memory zebra", "forget everything confirm"):
        actions[words] = partial(world.slack.command, words, "C2")
    figures = []
    for name, act in actions.items():
        until_time, stops = time.monotonic() + 8, []
        bystander = await probes.stoppable(world, "CS")
        act()
        while time.monotonic() < until_time:
            stops.append(await probes.seconds_to_stop(*bystander))
            bystander = await probes.stoppable(world, "CS")
        figures.append(f"{name} {max(stops) * 1000:.0f} ms")
    assert len(world.slack.private) == len(actions) - 1, "a command took longer than its stops"
    return ", ".join(figures)


def _multiply(database):
    """Copies the first run's rows."""
    [(size,)] = database.execute("SELECT length(vector) / 4 FROM memories LIMIT 1")
    vectors = [
        array.array("f", (random.gauss() for _ in range(size))).tobytes() for _ in range(999)
    ]
    database.create_function("some_vector", 0, lambda: random.choice(vectors))
    unique = {"run_id": "n", "thread": "thread || n", "vector": "some_vector()", "serial": "n"}
    unique["created_at"] = "created_at - n"
    for table, id, where in (
        ("runs", "n", "id = 1"),
        ("tasks", None, "run_id = 1"),
        ("messages", "id || n", "run_id = 1"),
        ("calls", "id || n", "run_id = 1"),
        ("memories", "NULL", "run_id = 1 AND kind = 'answer'"),
    ):
        names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
        values = ", ".join({**unique, "id": id}.get(name, f'"{name}"') for name in names)
        database.execute(
            f"WITH RECURSIVE copies(n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM copies "
            f"LIMIT {RUNS}) INSERT INTO {table} SELECT {values} FROM copies, {table} WHERE {where}"
        )
    database.commit()


def _alike(old, new):
    return itertools.takewhile(bool, map(operator.eq, old, new))


async def long_run(world):
    """200 tasks with results of 3,000 characters: the size of its reviews' prompts."""
    world.slack.limits = False
    await probes.warm(world, max_tasks=200, max_usd=50)
    tasks = [Task(f"t{n}", seconds=0.1 + n % 7 / 20, result="word " * 600) for n in range(200)]
    run = world.post(Script(tasks, seconds=0.1))
    await probes.seconds_to_answer(run, 120)
    *reviews, last = [call.text for call in run.script.calls_for("plan")]
    shared = [len(list(_alike(old, new))) / len(new) for old, new in itertools.pairwise(reviews)]
    return (
        f"{len(reviews)} reviews of at most {max(map(len, reviews)):,} characters, "
        f"{statistics.median(shared):.0%} of each shared with the last as a prefix (median); "
        f"the answer's has {len(last):,}"
    )
