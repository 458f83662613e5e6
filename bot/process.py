"""The life of a long-running process: taking over from the last, and ending."""

import asyncio
import contextlib
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

import structlog

from agents.runs import channels
from agents.runs.database import StorageError
from bot.settings import Settings, SetupError
from bot.wiring import Core
from handlers.messages import LATE_SECONDS

log = structlog.get_logger()

PULSE_SECONDS = 5
ENDING_SECONDS = 4


async def until_signalled(
    start: Callable[[Settings, AsyncExitStack], Awaitable[None]], settings: Settings
) -> None:
    """Whatever is under way at SIGTERM or SIGINT goes on in the next process."""
    for name in [name for name in os.environ if name.startswith("SLACK_")]:
        del os.environ[name]  # the settings have them; Bolt would act on them, and warn
    main = asyncio.current_task()
    assert main

    def end() -> None:
        if not main.cancelling():
            main.cancel()
            deadline = threading.Timer(ENDING_SECONDS, _leave)
            deadline.daemon = True
            deadline.start()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, end)
    with contextlib.suppress(asyncio.CancelledError):
        async with AsyncExitStack() as stack:
            try:
                await start(settings, stack)
            except StorageError as error:
                raise SetupError(str(error)) from None
            await asyncio.Event().wait()
    log.info("stopped")


def _leave() -> None:
    """As safe as a crash, and better than waiting for a database that is down."""
    log.warning("stopped without waiting for everything to close")
    os._exit(0)


async def take_over(core: Core) -> None:
    """If nobody has been listening, interrupted runs wait until their threads have been read."""
    now = time.time()
    alive_at = await core.engine.database.run(lambda c: channels.moment(c, "alive", now))
    if core.scheduler.leads() or now - alive_at > LATE_SECONDS:
        died_by = min(now, alive_at + PULSE_SECONDS)
        await core.budget.settle_abandoned(now, died_by)
        await core.engine.recover(died_by)
    core.scheduler.work()
    if isinstance(core.engine.database.place, str):
        from agents.runs.cluster import strays

        core.scheduler.lead(partial(strays.sweep, core.engine, core.budget))


async def pulse(core: Core) -> None:
    await core.engine.database.run(lambda c: channels.set_moment(c, "alive", time.time()))
