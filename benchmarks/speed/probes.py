"""Ways of timing that several measurements share."""

import statistics
import time

from tests.standins.script import Script, Steer, Task
from tests.world import until

CALL = 2.0  # seconds for one model call


def chain(length):
    return [Task(f"t{n}", needs=(f"t{n - 1}",) if n else ()) for n in range(length)]


def p95_ms(seconds):
    return f"{statistics.quantiles(seconds, n=20, method='inclusive')[-1] * 1000:.0f} ms"


async def warm(world, **settings):
    """A process that has answered once, so that no first use is timed."""
    process = await world.spawn(**settings)
    await world.post([Task("warm")], channel="C2").answered()
    return process


async def seconds_to_answer(run, patience=60):
    [answer] = await until(lambda: run.posts("ANS", 0), "the answer", patience)
    return run.slack.posted_at[answer["ts"]] - run.slack.posted_at[run.ts]


async def stoppable(world, channel):
    """A run, and its model call that will stay open."""
    run = world.post(Script([Task("slow", seconds=3_600)]), channel=channel, user="U2")
    return run, await run.working_on("slow")


async def seconds_to_hear(run):
    asked = run.slack.posted_at[run.steer(Steer())]
    return (await run.working_on("plan", times=2)).started - asked


async def seconds_to_stop(run, call):
    asked = time.monotonic()
    run.slack.react("octagonal_sign", run.channel, run.ts)
    return await until(lambda: call.ended, "the call is closed", 60) - asked
