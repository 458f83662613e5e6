"""One run at a time, against the limit that the model's latency sets."""

import asyncio
import itertools
import statistics
import time

from benchmarks.speed import probes
from benchmarks.speed.probes import CALL
from tests.standins.script import Script, Task
from tests.world import until


async def _against(world, tasks, limit, channel="C1"):
    run = world.post(Script(tasks, seconds=CALL), channel=channel)
    seconds = await probes.seconds_to_answer(run)
    return f"{seconds:.2f} s (limit {limit:g} s), {len(run.script.calls)} model calls"


async def wide(world):
    await probes.warm(world)
    return await _against(world, [Task(f"t{n}") for n in range(7)], 3 * CALL)


async def deep(world):
    await probes.warm(world)
    return await _against(world, probes.chain(8), 10 * CALL)


async def uneven(world):
    """A 6 s task beside a chain of three 2 s tasks: none waits for its level."""
    await probes.warm(world)
    return await _against(world, [Task("long", seconds=3 * CALL), *probes.chain(3)], 5 * CALL)


async def slow_memory(world):
    """Each recall costs 0.25 s, in a channel that has memories."""
    await probes.warm(world, pinecone=True)
    await until(lambda: world.pinecone.namespaces, "the first memories are written")
    world.openai.embedding_seconds, world.pinecone.seconds = 0.2, 0.05
    return await _against(world, probes.chain(4), 6 * CALL, "C2")


async def terminal(world):
    """`try` on the wide plan, from the first model call to the exit, and before that call."""
    await (await world.launch("try", "Create the database")).wait()
    script = world.script(Script([Task(f"t{n}") for n in range(7)], seconds=CALL))
    began = time.monotonic()
    await (await world.launch("try", script.mark("OBJ"))).wait()
    first = script.calls[0].started
    return f"{first - began:.2f} s to start, then {time.monotonic() - first:.2f} s (limit 6 s)"


async def reactions(world, **settings):
    await probes.warm(world, **settings)
    replies, steers, stops = [], [], []
    for number in range(20):
        run, call = await probes.stoppable(world, f"CR{number}")
        card = (await until(lambda run=run: run.replies))[0]
        replies.append(world.slack.posted_at[card["ts"]] - world.slack.posted_at[run.ts])
        steers.append(await probes.seconds_to_hear(run))
        await asyncio.sleep(0.2)
        stops.append(await probes.seconds_to_stop(run, call))
    first, steer, stop = map(probes.p95_ms, (replies, steers, stops))
    return f"p95: first reply {first}, steer to planner {steer}, stop {stop}"


async def start(world):
    async def median(action):
        seconds = []
        for _ in range(5):
            began = time.monotonic()
            await action()
            seconds.append(time.monotonic() - began)
            await world.kill()
        return f"{statistics.median(seconds):.2f} s"

    async def show_help():
        await (await world.launch("--help")).wait()

    return f"--help {await median(show_help)}, serve connected {await median(world.spawn)}"


async def shell(world):
    """From one model reply to the next request, with a command and two commits between."""
    await probes.warm(world)
    run = world.post([Task("a", calls=[("shell", {"command": f"echo {n}"}) for n in range(21)])])
    await run.answered()
    calls = run.script.calls_for("a")
    assert "Exit status 0" in calls[-1].outputs[-1], "there is no sandbox here"
    return f"p95 {probes.p95_ms([b.started - a.ended for a, b in itertools.pairwise(calls)])}"


async def stalls(world):
    """Stops, while a 20 MB attachment arrives and the home tab and the command are used."""
    world.slack.limits = False
    await probes.warm(world)
    file = world.slack.attach("big.bin", bytes(20 * 2**20))
    stops = []
    for number in range(20):
        run, call = await probes.stoppable(world, f"CS{number}")
        busy = world.post([], subtype="file_share", files=[file])
        world.slack.event({"type": "app_home_opened", "user": "U1", "channel": "D1", "tab": "home"})
        world.slack.command("status")
        await asyncio.sleep(number / 500)
        stops.append(await probes.seconds_to_stop(run, call))
        await busy.answered()
    return f"p95 stop {probes.p95_ms(stops)}"
