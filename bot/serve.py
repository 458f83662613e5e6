"""`taskthread serve`, the bot in Slack; and `taskthread worker`, which only runs its jobs."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

import aiohttp
import structlog
from slack_bolt.async_app import AsyncApp

from agents import prompts
from agents.runs import channels, store
from agents.runs.database import StorageError
from bot import monitor, process, receiving, wiring
from bot.operations import storage
from bot.settings import LOCAL, Settings, SetupError
from bot.threads.cards import Cards
from bot.threads.delivery import Delivery
from bot.threads.firing import Firings
from bot.tools import Interface
from bot.wiring import Core
from handlers import app
from handlers.attachments import download
from handlers.catch_up import CatchUp
from handlers.commands.dispatch import Commands
from handlers.commands.memory import MemoryCommands
from handlers.history import read_channel_tool
from handlers.layout import Figures
from handlers.slack import Slack, SlackRefused, SlackUnsure
from handlers.team import Identity, Team, channel_of

log = structlog.get_logger()
T = TypeVar("T")


async def start(settings: Settings, stack: AsyncExitStack) -> None:
    if not settings.bot_token or not (settings.app_token or settings.signing_secret):
        name = "SLACK_APP_TOKEN" if settings.bot_token else "SLACK_BOT_TOKEN"
        raise SetupError(f"{name} is not set. Put it in .env; docs/slack.md says where to get it.")
    core, team = await _open(settings, stack, may_lead=True)
    assert team
    deliver(core, team)
    firings = Firings(team.only_while(core.scheduler.leads), core.engine, core.scheduler)
    core.scheduler.lead(firings.serve)
    bolt, catch_up = await handle(core, team, settings.signing_secret, stack)
    checks: dict[str, monitor.Check] = {"scheduler": core.scheduler.is_alive}
    if token := settings.app_token:
        opened = await _checked(
            "SLACK_APP_TOKEN", lambda: team.slack.call("apps.connections.open", token=token)
        )
        checks["socket"] = await receiving.by_socket(bolt, catch_up, token, opened["url"], stack)
    else:
        await receiving.by_http(bolt, catch_up, settings.http_address, core.scheduler, stack)
    pulse = partial(_pulse, core, team, catch_up, checks.get("socket"))
    core.scheduler.every(process.PULSE_SECONDS, pulse)
    await _ready(settings, core, checks, stack)


async def start_worker(settings: Settings, stack: AsyncExitStack) -> None:
    if not settings.is_shared:
        raise SetupError(
            "A worker shares its database with `serve`: set TASKTHREAD_DATABASE_URL to PostgreSQL."
        )
    core, _ = await _open(settings, stack, may_lead=False)

    async def pulse() -> None:
        with contextlib.suppress(StorageError):
            await process.pulse(core)

    core.scheduler.every(process.PULSE_SECONDS, pulse)
    await _ready(settings, core, {"scheduler": core.scheduler.is_alive}, stack)


async def handle(
    core: Core, team: Team, signing_secret: str | None, stack: AsyncExitStack
) -> tuple[AsyncApp, CatchUp]:
    first_start = await core.engine.database.run(
        lambda connection: channels.moment(connection, "first start", team.me.now())
    )
    commands, wording = Commands(team), core.wording
    stack.push_async_callback(commands.close)
    figures = Figures(
        wording.caps, wording.amount, lambda run: wording.card(run, time.time()).title
    )
    bolt, catch_up = app.build(team, core.engine, first_start, commands, figures, signing_secret)
    commands.add(*MemoryCommands(team, core.engine.database, core.memory).entries())
    await catch_up.start(first_start, core.scheduler.leads)
    stack.push_async_callback(catch_up.close)
    return bolt, catch_up


def deliver(core: Core, team: Team) -> None:
    """One process does all the posting, which keeps each thread's order and Slack's limits."""
    team = team.only_while(core.scheduler.leads)

    async def duty() -> None:
        cards = Cards(team.slack, core.engine, core.wording)
        delivery = Delivery(team, core.engine, core.wording, cards)
        with (
            watching(core.engine.watchers, delivery.changed, cards.changed),
            watching(core.budget.watchers, cards.touch),
        ):
            try:
                await delivery.start()
                await cards.serve()
            finally:
                await delivery.close()

    core.scheduler.lead(duty)


@contextlib.contextmanager
def watching(watchers: list[T], *more: T) -> Iterator[None]:
    watchers += more
    try:
        yield
    finally:
        for watcher in more:
            watchers.remove(watcher)


async def _open(
    settings: Settings, stack: AsyncExitStack, *, may_lead: bool
) -> tuple[Core, Team | None]:
    if not settings.has_server and settings.model != LOCAL:
        raise SetupError(
            "OPENAI_API_KEY is not set. Set it, or OPENAI_BASE_URL for a compatible server, or "
            "TASKTHREAD_MODEL=local for the small local model."
        )
    if isinstance(path := settings.database, Path):
        wiring.make_folder(path.parent)
        stack.enter_context(storage.sole_use(path))
    team, interface = None, Interface(None)
    if settings.bot_token:
        session = await stack.enter_async_context(aiohttp.ClientSession())
        slack = Slack(session, settings.bot_token, settings.slack_url.rstrip("/") + "/")
        me = await _checked("SLACK_BOT_TOKEN", lambda: Identity.of(slack))
        team = Team(slack, me, settings.allowed_users, settings.approvers)
        stack.push_async_callback(team.close)
        interface = Interface(partial(download, slack), [read_channel_tool(team)])
    opened = wiring.open_core(settings, settings.database, interface, may_lead=may_lead)
    core = await stack.enter_async_context(opened)
    await process.take_over(core)
    return core, team


async def _ready(
    settings: Settings, core: Core, checks: dict[str, monitor.Check], stack: AsyncExitStack
) -> None:
    await monitor.start(settings, core.engine.database, checks, stack)
    unit = "dollars" if core.budget.caps.price else "tokens, since the model's price is unknown"
    log.info("ready", model=core.model, memory=core.memory.description, caps_in=unit)
    await asyncio.to_thread(prompts.load)  # last, since the connection need not wait for it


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


async def _pulse(core: Core, team: Team, catch_up: CatchUp, is_open: monitor.Check | None) -> None:
    listening = is_open is not None and await is_open()
    try:
        await process.pulse(core)
        await catch_up.pulse(listening=listening)
    except StorageError as error:
        log.error(str(error))
        # The outbox is on the disk too, so runs that cannot be saved would go silent.
        with contextlib.suppress(StorageError):
            for run_id in await core.engine.database.run(store.interrupted):
                run = await core.engine.load(run_id)
                await team.cannot_save(channel_of(run.channel), run.owner, run.thread)
