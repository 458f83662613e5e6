"""Keeps each run's card up to date, within the 50 edits a minute that all cards share."""

import asyncio
import itertools
import time

import structlog

from agents.runs import outbox
from agents.runs.change import Change
from agents.runs.engine import Engine
from agents.runs.run import Run, State
from bot.threads import blocks
from bot.wording import Wording, Words
from handlers.slack import Slack, SlackRefused
from handlers.team import channel_of

log = structlog.get_logger()

MERGE_SECONDS = 0.6  # changes within this time make one edit
RETRY_SECONDS = 3


class Cards:
    def __init__(self, slack: Slack, engine: Engine, wording: Wording) -> None:
        self._slack = slack
        self._engine = engine
        self._wording = wording
        self._stale: dict[int, bool] = {}  # run -> whether it is still busy
        self._due: asyncio.PriorityQueue[tuple[bool, int, int]] = asyncio.PriorityQueue()
        self._numbers = itertools.count()
        self._shown: dict[int, Words] = {}  # of busy runs, without the clock

    def changed(self, change: Change) -> None:
        self.touch(change.run_id, busy=change.busy)

    def touch(self, run_id: int, *, busy: bool = True, after: float = MERGE_SECONDS) -> None:
        """A card that has come to rest goes first, since no later edit would put it right."""
        if run_id not in self._stale or (self._stale[run_id] and not busy):
            self._stale[run_id] = busy
            entry = (busy, next(self._numbers), run_id)
            asyncio.get_running_loop().call_later(
                after if busy else 0.05, self._due.put_nowait, entry
            )

    async def serve(self) -> None:
        for run_id in await self._engine.database.run(outbox.stale_cards, patient=True):
            self.touch(run_id)
        while True:
            *_, run_id = await self._due.get()
            if self._stale.pop(run_id, None) is None:
                continue
            try:
                await self._edit(await self._engine.load(run_id))
            except Exception as error:
                log.warning("a card was not updated", run=run_id, error=repr(error))
                self.touch(run_id, after=RETRY_SECONDS)

    async def _edit(self, run: Run) -> None:
        gist = self._wording.card(run, 0)
        if run.card and run.state is not State.DISMISSED and self._shown.get(run.id) != gist:
            card = blocks.card(self._wording.card(run, time.time()))
            try:
                await self._slack.call(
                    "chat.update", channel=channel_of(run.channel), ts=run.card, **card
                )
            except SlackRefused as refusal:
                log.warning("Slack refused a card", run=run.id, error=refusal.code)
            self._shown[run.id] = gist
        if run.busy_since is None:
            self._shown.pop(run.id, None)
            await self._engine.database.run(lambda connection: outbox.card_shows(connection, run))
