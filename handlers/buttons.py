"""Buttons. A run's button has its command as its `action_id`."""

import contextlib

from agents.runs import store
from agents.runs.engine import Engine
from agents.runs.steering import Command
from handlers.modes import SWITCH, Modes
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import NOT_A_MEMBER, Team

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
        run = await self._engine.obey(run_id, Command(action["action_id"]), at)
        if run and run.card != message["ts"]:
            await self._retire(channel, message)
        return None

    async def _retire(self, channel: str, message: Json) -> None:
        """Take a reply's buttons away once one is pressed. The card's follow the run."""
        blocks = [block for block in message["blocks"] if block["type"] != "actions"]
        with contextlib.suppress(SlackRefused, SlackUnsure):
            await self._team.slack.call(
                "chat.update",
                channel=channel,
                ts=message["ts"],
                text=message["text"],
                blocks=blocks,
            )
