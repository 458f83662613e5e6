"""Many runs at once, each a chain of three tasks, over 100 channels."""

import asyncio
import contextlib
import time

import psutil

from benchmarks.speed import latency, probes
from benchmarks.speed.probes import CALL
from tests import postgres
from tests.standins.script import Script

UNLIMITED = {"max_model_calls": 10_000, "daily_usd": 10_000}


async def _load(world, count, copies=1, **settings):
    world.slack.limits = False
    started = [await probes.warm(world, **UNLIMITED, **settings) for _ in range(copies)]
    processes = [psutil.Process(process.pid) for process in started]
    bystanders = [await probes.stoppable(world, f"CS{number}") for number in range(20)]

    def cpu():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    async def stop_bystanders():
        seconds = []
        for run, call in bystanders:
            await asyncio.sleep(max(0.4, count / 2_000))
            seconds.append(await probes.seconds_to_stop(run, call))
        return seconds

    cpu_before, calls_before, began = cpu(), len(world.openai.calls), time.monotonic()
    runs = [
        world.post(Script(probes.chain(3), seconds=CALL), channel=f"CL{n % 100}")
        for n in range(count)
    ]
    stops = asyncio.create_task(stop_bystanders())
    peak, waiting = 0, list(reversed(runs))
    while waiting:
        await asyncio.sleep(0.1)
        assert time.monotonic() - began < 60 + count / 10, f"{len(waiting)} runs are unfinished"
        peak = max(peak, sum(process.memory_info().rss for process in processes))
        while waiting and waiting[-1].posts("ANS", 0):
            waiting.pop()
    seconds = time.monotonic() - began
    per_call = (cpu() - cpu_before) / (len(world.openai.calls) - calls_before)
    for run in runs:
        run.assert_posted_once()
    return (
        f"{seconds:.1f} s (limit 10 s), {per_call * 1000:.1f} ms of CPU a model call, "
        f"{peak / 2**20:.0f} MB, p95 stop meanwhile {probes.p95_ms(await stops)}"
    )


async def runs_500(world):
    return await _load(world, 500)


async def runs_5000(world):
    return await _load(world, 5_000)


async def _on_postgresql(world, measure):
    if not postgres.programs():
        return "skipped: PostgreSQL is not installed"
    with contextlib.closing(postgres.Postgres()) as server:
        figures = await measure(server.new_database())
        await world.kill()
    return figures


async def runs_500_on_two_processes(world):
    """CPU and memory are those of both, and not PostgreSQL's."""
    return await _on_postgresql(world, lambda url: _load(world, 500, 2, database_url=url))


async def reactions_on_two_processes(world):
    async def measure(url):
        await world.spawn(database_url=url)
        return await latency.reactions(world, database_url=url)

    return await _on_postgresql(world, measure)
