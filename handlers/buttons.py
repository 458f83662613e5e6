"""Buttons. A run's button has its command or verdict as its `action_id`."""

import contextlib
import html
from typing import get_args

import structlog

from agents.plan import Verdict
from agents.runs import approvals, store
from agents.runs.engine import Engine
from agents.runs.steering import Command
from handlers.modes import SWITCH, Modes
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import NOT_A_MEMBER, Team

log = structlog.get_logger()

NOT_YOURS = "Only the person who posted the objective, or one of TASKTHREAD_APPROVERS, can decide."
NOT_OPEN = "That request is no longer open: it was decided, or its task was stopped or dropped."
NO_RUN = "I have no record of this run any more. Please post the objective again."


class Buttons:
    def __init__(self, team: Team, engine: Engine, modes: Modes) -> None:
        self._team = team
        self._engine = engine
        self._modes = modes

    async def on_press(self, body: Json) -> None:
        action, message = body["actions"][0], body["message"]
        channel, user, at = body["channel"]["id"], body["user"]["id"], float(action["action_ts"])
        thread = message.get("thread_ts")
        if action["action_id"] != Command.STOP and not await self._team.is_member(user):
            return await self._team.whisper(channel, user, NOT_A_MEMBER, thread)
        if action["action_id"] == SWITCH:
            return await self._modes.switch(channel, message["ts"], user, action["value"], at)
        key = self._team.me.key(channel)
        run_id = await self._engine.database.run(
            lambda connection: store.in_thread(connection, key, thread), urgent=True
        )
        if run_id is None:
            return await self._team.whisper(channel, user, NO_RUN, thread)
        if action["action_id"] in get_args(Verdict):
            return await self._decide(run_id, channel, user, message, action)
        run = await self._engine.obey(run_id, Command(action["action_id"]), at)
        if run and run.card not in ("", message["ts"]):  # a card not yet recorded is still a card
            await _retire(self._team, channel, message)
        return None

    async def _decide(
        self, run_id: int, channel: str, user: str, message: Json, action: Json
    ) -> None:
        run, verdict = await self._engine.load(run_id), action["action_id"]
        if user != run.owner and user not in self._team.approvers:
            return await self._team.whisper(channel, user, NOT_YOURS, run.thread)
        request = int(action["value"])
        if await approvals.decide(self._engine, run_id, request, verdict, user):
            log.info("decided", run=run_id, request=request, verdict=verdict, by=user)
            name = html.escape(await self._team.name(user), quote=False)
            return await _retire(self._team, channel, message, f"{verdict.capitalize()} by {name}")
        return await self._team.whisper(channel, user, NOT_OPEN, run.thread)


async def close_request(team: Team, channel: str, thread: str, request: int) -> None:
    """Only for looks, since a press would be refused. So it holds up nothing if it fails."""
    with contextlib.suppress(SlackRefused, SlackUnsure):
        for message in await team.slack.thread(channel, thread):
            if message.get("bot_id") == team.me.bot and _asks(message, request):
                await _retire(team, channel, message, "No longer open")


def _asks(message: Json, request: int) -> bool:
    rows = (block for block in message.get("blocks", []) if block["type"] == "actions")
    return any(button.get("value") == str(request) for row in rows for button in row["elements"])


async def _retire(team: Team, channel: str, message: Json, remark: str = "") -> None:
    """Take a reply's buttons away. The card's follow the run."""
    blocks = [block for block in message["blocks"] if block["type"] != "actions"]
    if remark:
        blocks.append({"type": "context", "elements": [{"type": "plain_text", "text": remark}]})
    with contextlib.suppress(SlackRefused, SlackUnsure):
        await team.slack.call(
            "chat.update", channel=channel, ts=message["ts"], text=message["text"], blocks=blocks
        )
