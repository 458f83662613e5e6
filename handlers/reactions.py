"""Stopping a run with a reaction. Anyone may."""

from functools import partial

from sqlalchemy import Connection

from agents.runs import inbox, steering, store
from agents.runs.engine import Engine
from agents.runs.inbox import Entry, Role
from agents.runs.run import Run
from agents.runs.steering import Command
from handlers.slack import Json, SlackRefused
from handlers.team import Team
from handlers.votes import Votes

STOP_ANYWHERE = {"octagonal_sign", "stop_sign", "no_entry", "black_square_for_stop", "stop_button"}
# On a result, these more likely mean "wrong" or "I have a question".
STOP_ON_OBJECTIVE_OR_CARD = {"x", "hand", "raised_hand"}
_STOPS = STOP_ANYWHERE | STOP_ON_OBJECTIVE_OR_CARD


class Reactions:
    def __init__(self, team: Team, engine: Engine) -> None:
        self._team = team
        self._engine = engine
        self.votes = Votes(team, engine.database)

    async def on_event(self, event: Json) -> None:
        item, name, at = event["item"], _name(event["reaction"]), float(event["event_ts"])
        if item["type"] != "message" or name not in _STOPS:
            return
        channel, ts = item["channel"], item["ts"]
        run_id = await self._run_stopped(name, channel, ts, ts, at)
        ours = event.get("item_user") == self._team.me.user
        if run_id is None and (name in STOP_ANYWHERE or ours):
            thread = await self._thread_of(channel, ts)
            run_id = await self._run_stopped(name, channel, ts, thread or ts, at, ours)
        if run_id:
            entry = self._entry(channel, ts, name, event["user"], run_id, at)

            def noted(connection: Connection) -> bool:
                inbox.record(connection, entry)
                return True  # a reaction that was taken back and made again stops again

            await self._engine.change(
                run_id,
                lambda run: steering.obey(run, Command.STOP, at),
                provided=noted,
                urgent=True,
            )

    async def catch_up(self, channel: str, thread: list[Json]) -> None:
        """History gives no time for a reaction, so one not yet seen counts as the latest."""
        at = float(thread[-1]["ts"])
        await self.votes.catch_up(channel, thread)

        def stop(run: Run, ts: str) -> Run:
            if float(ts) < run.created_at and run.recalled is None:
                return run  # it was there before the run began
            return steering.stop_as_latest(run, at)

        for message in thread:
            for reaction in message.get("reactions", []):
                name, ts = _name(reaction["name"]), message["ts"]
                if name not in _STOPS:
                    continue
                if run_id := await self._run_stopped(name, channel, ts, thread[0]["ts"], at):
                    for user in reaction["users"]:
                        entry = self._entry(channel, ts, name, user, run_id, at)
                        once = partial(inbox.record, entry=entry)
                        await self._engine.change(run_id, partial(stop, ts=ts), provided=once)

    def standing(self, channel: str, thread: list[Json], at: float) -> list[Entry]:
        """What to record, so that stop reactions from before a run do not stop it."""
        return [
            self._entry(channel, message["ts"], name, user, None, at)
            for message in thread
            for reaction in message.get("reactions", [])
            if (name := _name(reaction["name"])) in _STOPS
            for user in reaction["users"]
        ]

    async def _run_stopped(
        self, name: str, channel: str, ts: str, thread: str, at: float, ours: bool = False
    ) -> int | None:
        key = self._team.me.key(channel)

        def work(connection: Connection) -> int | None:
            known = inbox.find(connection, key, ts)
            run_id = (known and known.run_id) or inbox.run_in(connection, key, thread, at)
            central = known is not None and known.role in (Role.OBJECTIVE, Role.CARD)
            if run_id and ours and not known:  # a card is seen before its post is recorded
                central = not store.load(connection, run_id).card
            return run_id if central or name in STOP_ANYWHERE else None

        return await self._engine.database.run(work, urgent=True)

    async def _thread_of(self, channel: str, ts: str) -> str | None:
        """A reaction names no thread, and we keep no record of asides and other apps' replies."""
        try:
            found = await self._team.slack.insist(
                "conversations.replies", channel=channel, ts=ts, limit=1
            )
        except SlackRefused:
            return None
        thread: str | None = found["messages"][0].get("thread_ts")
        return thread

    def _entry(
        self, channel: str, ts: str, name: str, user: str, run_id: int | None, at: float
    ) -> Entry:
        kind = "anywhere" if name in STOP_ANYWHERE else "central"  # history may use another alias
        return Entry(self._team.me.key(channel), f"stop {ts} {user} {kind}", run_id, Role.EVENT, at)


def _name(reaction: str) -> str:
    return reaction.partition("::")[0]  # without its skin tone
