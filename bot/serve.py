"""`taskthread serve`: the bot in Slack, over Socket Mode."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, TypeVar

import aiohttp
import structlog
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler

from agents.runs import channels, store
from agents.runs.database import StorageError
from bot import wiring
from bot.operations import storage
from bot.settings import LOCAL, Settings, SetupError
from bot.threads.cards import Cards
from bot.threads.delivery import Delivery
from bot.threads.firing import Firings
from bot.tools import Interface
from bot.wiring import Core
from handlers import app
from handlers.attachments import download
from handlers.commands.dispatch import Commands
from handlers.history import read_channel_tool
from handlers.layout import Figures
from handlers.slack import Slack, SlackRefused, SlackUnsure
from handlers.team import Identity, Team, channel_of

log = structlog.get_logger()
T = TypeVar("T")

PULSE_SECONDS = 5


async def serve(settings: Settings) -> None:
    """Runs until SIGTERM or SIGINT. Whatever is under way then goes on at the next start."""
    main = asyncio.current_task()
    assert main
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: main.cancelling() or main.cancel()
        )
    with contextlib.suppress(asyncio.CancelledError):
        async with AsyncExitStack() as stack:
            await start(settings, stack)
            await asyncio.Event().wait()
    log.info("stopped")


async def start(settings: Settings, stack: AsyncExitStack) -> None:
    bot_token, app_token = _tokens(settings)
    path = storage.path_of(settings)
    wiring.make_folder(path.parent)
    stack.enter_context(storage.sole_use(path))
    session = await stack.enter_async_context(aiohttp.ClientSession(trust_env=True))
    slack = Slack(session, bot_token, settings.slack_url.rstrip("/") + "/")
    me = await _checked("SLACK_BOT_TOKEN", lambda: Identity.of(slack))
    team = Team(slack, me, settings.allowed_users, settings.approvers)
    stack.push_async_callback(team.close)

    interface = Interface(partial(download, slack), [read_channel_tool(team)])
    core = await stack.enter_async_context(wiring.open_core(settings, path, interface))
    try:
        first_start = await _recover(core, me)
    except StorageError as error:
        raise SetupError(str(error)) from None
    await _deliver(core, team, stack)
    await _listen(core, team, app_token, first_start, stack)
    unit = "dollars" if core.budget.caps.price else "tokens, since the model's price is unknown"
    log.info("ready", team=me.team, model=core.model, memory=core.memory, caps_in=unit)


def _tokens(settings: Settings) -> tuple[str, str]:
    if not (settings.bot_token and settings.app_token):
        name = "SLACK_APP_TOKEN" if settings.bot_token else "SLACK_BOT_TOKEN"
        raise SetupError(f"{name} is not set. Put it in .env; docs/slack.md says where to get it.")
    if not settings.has_server and settings.model != LOCAL:
        raise SetupError(
            "OPENAI_API_KEY is not set. Set it, or OPENAI_BASE_URL for a compatible server, or "
            "TASKTHREAD_MODEL=local for the small local model."
        )
    return settings.bot_token, settings.app_token


async def _checked(setting: str, call: Callable[[], Awaitable[T]]) -> T:
    """Wait for Slack if it is down, but give up at once on a wrong token."""
    while True:
        try:
            return await call()
        except SlackRefused as refusal:
            raise SetupError(
                f"Slack refuses {setting} ({refusal.code}). docs/slack.md says where to get it."
            ) from None
        except SlackUnsure as error:
            log.warning("cannot reach Slack, and will try again", error=str(error))
            await asyncio.sleep(2)


async def _recover(core: Core, me: Identity) -> float:
    """Take over from the last process. Returns when the installation first started."""
    now = time.time()
    first_start, alive_at = await core.engine.database.run(
        lambda c: (channels.moment(c, "first start", me.now()), channels.moment(c, "alive", now))
    )
    died_by = min(now, alive_at + PULSE_SECONDS)
    await core.budget.settle_abandoned(float("inf"), died_by)
    await core.engine.recover(died_by)
    return first_start


async def _deliver(core: Core, team: Team, stack: AsyncExitStack) -> None:
    cards = Cards(team.slack, core.engine, core.wording)
    delivery = Delivery(team, core.engine, core.wording, cards)
    core.engine.watchers += [delivery.changed, cards.changed]
    core.budget.watchers.append(cards.touch)
    stack.callback(asyncio.create_task(cards.serve()).cancel)
    await delivery.start()
    stack.push_async_callback(delivery.close)


async def _warn_owners(core: Core, team: Team) -> None:
    """The outbox is on the disk too, so runs that cannot be saved would go silent."""
    with contextlib.suppress(StorageError):
        for run_id in await core.engine.database.run(store.interrupted):
            run = await core.engine.load(run_id)
            await team.cannot_save(channel_of(run.channel), run.owner, run.thread)


async def _listen(
    core: Core, team: Team, app_token: str, first_start: float, stack: AsyncExitStack
) -> None:
    commands, wording = Commands(team), core.wording
    stack.push_async_callback(commands.close)
    figures = Figures(
        wording.caps, wording.amount, lambda run: wording.card(run, time.time()).title
    )
    bolt, catch_up = app.build(team, core.engine, first_start, commands, figures)
    await catch_up.start(first_start)
    stack.push_async_callback(catch_up.close)
    stack.callback(asyncio.create_task(Firings(team, core.engine, core.scheduler).serve()).cancel)
    opened = await _checked(
        "SLACK_APP_TOKEN", lambda: team.slack.call("apps.connections.open", token=app_token)
    )
    handler = AsyncSocketModeHandler(
        bolt, app_token, logging.getLogger("slack_sdk"), ping_interval=5
    )
    socket = handler.client
    socket.wss_uri = opened["url"]

    async def on_frame(_: object, frame: dict[str, Any], raw: str | None) -> None:
        if frame.get("type") == "hello":
            catch_up.request()

    async def pulse() -> None:
        if not (connected := await socket.is_connected()):
            socket.wss_uri = None  # the SDK would retry an expired address for ever
        try:
            await core.engine.database.run(lambda c: channels.set_moment(c, "alive", time.time()))
            if connected:
                await catch_up.listening()
        except StorageError as error:
            log.error(str(error))
            await _warn_owners(core, team)

    async def hang_up() -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(socket.close(), 1)
        await socket.aiohttp_client_session.close()

    socket.message_listeners.append(on_frame)
    stack.push_async_callback(hang_up)
    core.scheduler.every(PULSE_SECONDS, pulse)
    await socket.connect()
