"""Many runs at once."""

import asyncio
import contextlib
import time

import psutil

from benchmarks.speed import latency, probes
from benchmarks.speed.probes import CALL
from tests import postgres
from tests.standins.openai_wire import chat
from tests.standins.script import Script, Task
from tests.world import until

UNLIMITED = {"max_model_calls": 10_000, "daily_usd": 10_000}
CHANNELS = 100


def _post(world, scripts):
    return [world.post(script, channel=f"CL{n % CHANNELS}") for n, script in enumerate(scripts)]


async def _load(world, scripts, limit, *, expected, stops=40, copies=1, earlier=(), **settings):
    """Other runs are steered and then stopped, one by one, over the `expected` seconds."""
    world.slack.limits = False
    started = [await probes.warm(world, **UNLIMITED | settings) for _ in range(copies)]
    processes = [psutil.Process(process.pid) for process in started]
    for run in _post(world, earlier):
        await run.answered()
    bystanders = [await probes.stoppable(world, f"CS{number}") for number in range(stops)]
    steers = []

    def cpu():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    async def stop(number, run, call):
        if number:
            await asyncio.sleep(expected * number / stops)
            if not waiting:
                return None  # the rush is over
            steers.append(await probes.seconds_to_hear(run))
            await until(lambda: len(run.replies) > 1, "the reply to the steer")
        return await probes.seconds_to_stop(run, call)

    cpu_before, calls_before, began = cpu(), len(world.openai.calls), time.monotonic()
    runs = _post(world, scripts)
    stopped = asyncio.gather(*(stop(n, *bystander) for n, bystander in enumerate(bystanders)))
    peak, waiting = 0, list(reversed(runs))
    while waiting:
        await asyncio.sleep(0.1)
        assert time.monotonic() - began < 60 + 5 * expected, f"{len(waiting)} runs are unfinished"
        peak = max(peak, sum(process.memory_info().rss for process in processes))
        while waiting and waiting[-1].posts("ANS", 0):
            waiting.pop()
    seconds, calls = time.monotonic() - began, len(world.openai.calls) - calls_before
    per_call = (cpu() - cpu_before) / calls
    for run in runs:
        run.assert_posted_once()
    first, *later = filter(None, await stopped)
    return (
        f"{seconds:.1f} s (limit {limit:g} s), {calls} model calls, {per_call * 1000:.1f} ms of "
        f"CPU each, {peak / 2**20:.0f} MB; a stop meanwhile: p95 {probes.p95_ms(later)}, worst "
        f"{max(later) * 1000:.0f} ms, right behind the objectives {first * 1000:.0f} ms; "
        f"a steer: p95 {probes.p95_ms(steers)}"
    )


async def _chains(world, count, expected, **options):
    scripts = [Script(probes.chain(3), seconds=CALL) for _ in range(count)]
    return await _load(world, scripts, 5 * CALL, expected=expected, **options)


async def runs_500(world):
    return await _chains(world, 500, 12)


async def runs_500_with_memories(world):
    """Each channel has had two runs, so every recall embeds and searches."""
    earlier = [probes.chain(3) for _ in range(2 * CHANNELS)]
    figures = await _chains(world, 500, 12, earlier=earlier)
    recalling = sum("<memories>" in call.text for call in world.openai.calls if call.label == "t0")
    return f"{figures}; {recalling} first tasks recalled something"


async def runs_200_with_64_calls(world):
    """The default limit on calls at once is what they wait for."""
    return await _chains(world, 200, 40, stops=10, max_model_calls=64)


async def runs_5000(world):
    return await _chains(world, 5_000, 85)


async def _streams(world, count):
    """Each run's one task writes 500 tokens in 10 s, and each token is an event."""

    def token_by_token(call, reply):
        if call.label == "long":
            events = [event for batch in chat(call, reply)[1] for event in batch]
            token = {**events[1], "choices": [{"index": 0, "delta": {"content": "word "}}]}
            reply.events = [events[0], *[token] * 500, *events[1:]]
        return reply

    task = Task("long", seconds=10)
    scripts = [Script([task], seconds=CALL, interfere=token_by_token) for _ in range(count)]
    return await _load(world, scripts, 10 + 2 * CALL, expected=14)


async def streams_60(world):
    return await _streams(world, 60)


async def streams_500(world):
    return await _streams(world, 500)


async def _on_postgresql(world, measure):
    if not postgres.programs():
        return "skipped: PostgreSQL is not installed"
    with contextlib.closing(postgres.Postgres()) as server:
        figures = await measure(server.new_database())
        await world.kill()
    return figures


async def runs_500_on_two_processes(world):
    """CPU and memory are those of both, and not PostgreSQL's."""
    return await _on_postgresql(
        world, lambda url: _chains(world, 500, 20, copies=2, database_url=url)
    )


async def reactions_on_two_processes(world):
    async def measure(url):
        await world.spawn(database_url=url)
        return await latency.reactions(world, database_url=url)

    return await _on_postgresql(world, measure)
