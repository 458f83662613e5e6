"""`status`, `stop all` and `usage`."""

import asyncio
import time

from agents.runs import overview, steering
from agents.runs.engine import Engine
from agents.runs.overview import Whose
from agents.runs.run import Refused, Run
from agents.runs.steering import Command
from handlers.commands.command import Asked, Subcommand
from handlers.layout import Figures, run_row, section
from handlers.slack import Json
from handlers.team import Team

MOST_LISTED = 25
DAY = 86_400
NONE_LIVE = "No run is live in this channel."
WHICH = (
    "`/taskthread stop all` stops every live run in this channel. To stop just one, reply `stop` "
    "in its thread."
)


async def stop_now(engine: Engine, run_id: int, now: float) -> None:
    """A command has no time by Slack's clock, so it counts as later than any resume so far."""

    def stop(run: Run) -> Run:
        return steering.obey(run, Command.STOP, max(now, run.resumed_at))

    await engine.change(run_id, stop, urgent=True)


class RunCommands:
    def __init__(self, team: Team, engine: Engine, figures: Figures) -> None:
        self._me = team.me
        self._engine = engine
        self._figures = figures

    def entries(self) -> list[Subcommand]:
        stops = "Stop every live run in this channel."
        return [
            Subcommand("status", "status", "List this channel's live runs.", self._status),
            Subcommand("stop", "stop all", stops, self._stop, anyone=True, anywhere=True),
            Subcommand("usage", "usage", "Show what runs have cost.", self._usage, anywhere=True),
        ]

    async def _status(self, asked: Asked) -> Json:
        if not (ids := await self._live(asked.channel)):
            return {"text": NONE_LIVE}
        runs = [await self._engine.load(id) for id in ids[:MOST_LISTED]]
        title = f"Live runs in this channel: {len(ids)}."
        if len(ids) > len(runs):
            title += f" These are the newest {len(runs)}."
        rows = [run_row(run, f"<@{run.owner}>", self._me, self._figures) for run in runs]
        return {"text": title, "blocks": [section(title), *rows]}

    async def _stop(self, asked: Asked) -> Json:
        if asked.text.casefold().strip(" .!`") not in ("all", "everything", "all runs"):
            raise Refused(WHICH)
        now, ids = self._me.now(), await self._live(asked.channel)
        await asyncio.gather(*(stop_now(self._engine, id, now) for id in ids))
        if not ids:
            return {"text": NONE_LIVE}
        return {"text": f"Stopped {_runs(len(ids))}. Reply `resume` in a thread to go on there."}

    async def _usage(self, asked: Asked) -> Json:
        now, database = time.time(), self._engine.database
        caps, amount = self._figures.caps, self._figures.amount

        async def total(whose: Whose, name: str, since: float) -> str:
            found = await overview.total(database, whose, name, since)
            return f"{amount(caps.spent(found.micros, found.tokens))} for {_runs(found.runs)}"

        async def line(label: str, whose: Whose, name: str) -> str:
            today = await total(whose, name, now - now % DAY)
            return (
                f"*{label}:* {today} today, {await total(whose, name, now - 30 * DAY)} in 30 days"
            )

        day = time.strftime("%Y-%m-%d", time.gmtime(now))
        spent = caps.spent(*await database.run(lambda c: overview.spent_on(c, day)))
        lines = [
            await line("This channel", "channel", self._me.key(asked.channel)),
            await line("You", "owner", asked.user),
            f"*The workspace:* {amount(spent)} today, of a daily cap of {amount(caps.day)}",
            "Days begin at midnight UTC. Yours and the channel's go by when each run began.",
        ]
        return {"text": "\n".join(lines)}

    async def _live(self, channel: str) -> list[int]:
        key, database = self._me.key(channel), self._engine.database
        return list(await database.run(lambda c: overview.live(c, "channel", key), urgent=True))


def _runs(count: int) -> str:
    return "1 run" if count == 1 else f"{count:,} runs"
