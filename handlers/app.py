"""The Bolt app. It acknowledges an event only once the event's effect is committed."""

import copy
import logging
import re

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncRespond
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse

from agents.runs.database import StorageError
from agents.runs.engine import Engine
from handlers import shortcut, text
from handlers.buttons import Buttons
from handlers.catch_up import CatchUp
from handlers.commands.dispatch import Commands
from handlers.commands.runs import RunCommands
from handlers.commands.schedules import ScheduleCommands
from handlers.commands.settings import SettingsCommand
from handlers.home import Home
from handlers.layout import Figures
from handlers.messages import Messages
from handlers.modes import Modes
from handlers.reactions import Reactions
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team

log = structlog.get_logger()


def build(
    team: Team,
    engine: Engine,
    first_start: float,
    commands: Commands,
    figures: Figures,
    signing_secret: str | None = None,
) -> tuple[AsyncApp, CatchUp]:
    me = team.me
    modes = Modes(team, engine.database)
    messages = Messages(team, engine, modes, first_start)
    reactions = Reactions(team, engine)
    buttons = Buttons(team, engine, modes)
    catch_up = CatchUp(team, engine, messages, reactions, modes)
    home = Home(team, engine, figures, commands)
    commands.add(*RunCommands(team, engine, figures).entries())
    commands.add(SettingsCommand(team, modes, engine.limits, figures).entry())
    commands.add(*ScheduleCommands(team, engine).entries())
    authorized = AuthorizeResult(
        enterprise_id=me.enterprise, team_id=me.team, bot_user_id=me.user, bot_id=me.bot
    )

    async def authorize() -> AuthorizeResult:
        """Bolt's own check would acknowledge and drop an event whenever `auth.test` failed."""
        return authorized

    client = copy.copy(team.slack.client)
    client.token = None  # Bolt only opens the socket with it, and would warn of an unused token
    app = AsyncApp(
        name="taskthread",
        client=client,
        authorize=authorize,
        process_before_response=True,
        signing_secret=signing_secret,
        request_verification_enabled=bool(signing_secret),  # Socket Mode has no signatures
        ignoring_self_events_enabled=False,  # our own join is an event that we need
        logger=logging.getLogger("slack_bolt"),
    )

    @app.event("message")
    async def on_message(event: Json, body: Json) -> None:
        await messages.on_event(event, shared=body.get("is_ext_shared_channel", False))

    @app.event("reaction_added")
    async def on_reaction(event: Json) -> None:
        await reactions.on_event(event)
        await reactions.votes.on_event(event)

    @app.event("reaction_removed")
    async def on_reaction_removed(event: Json) -> None:
        await reactions.votes.on_event(event)

    @app.event("member_joined_channel")
    async def on_join(event: Json, body: Json) -> None:
        if event["user"] == me.user:
            await modes.joined(event["channel"], float(event.get("event_ts") or body["event_time"]))

    @app.event("member_left_channel")
    async def on_leave(event: Json) -> None:
        await home.on_left(event)

    @app.event("app_home_opened")
    async def on_home(event: Json) -> None:
        await home.on_opened(event)

    @app.event(re.compile(""))
    async def on_any_other_event() -> None:
        """Slack sends again whatever has no listener."""

    @app.action(re.compile(""))
    async def on_press(ack: AsyncAck, respond: AsyncRespond, body: Json) -> None:
        if body.get("view"):
            await commands.follow(home.on_press(body), ack, respond)
        elif commands.has_button(body):
            await commands.follow(commands.press(body), ack, respond)
        else:
            await buttons.on_press(body)
            await ack()

    @app.command(re.compile(""))
    async def on_command(ack: AsyncAck, respond: AsyncRespond, body: Json) -> None:
        await commands.on_command(body, ack, respond)

    @app.message_shortcut(shortcut.CALLBACK)
    async def on_shortcut(ack: AsyncAck, respond: AsyncRespond, body: Json) -> None:
        work = shortcut.run_as_objective(team, engine, reactions, body)
        await commands.follow(work, ack, respond)

    @app.error
    async def on_error(error: Exception, body: Json) -> BoltResponse:
        expected = isinstance(error, SlackRefused | SlackUnsure | StorageError)
        log.error(
            "an event was not handled", error=repr(error), exc_info=None if expected else error
        )
        catch_up.request()
        event = body.get("event", {})
        if isinstance(error, StorageError) and text.from_a_person(event) and "channel" in event:
            await team.cannot_save(event["channel"], event["user"], event.get("thread_ts"))
        return BoltResponse(status=500, body="")

    return app, catch_up
