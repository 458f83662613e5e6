"""The home tab: the viewer's own runs and schedules, from conversations that they are still in."""

from functools import partial

import structlog
from sqlalchemy import Connection

from agents.runs import overview
from agents.runs.engine import Engine
from agents.runs.run import Refused
from agents.schedules import store as schedules
from agents.schedules.schedule import Schedule
from handlers.commands.dispatch import Commands
from handlers.commands.runs import stop_now
from handlers.layout import Figures, actions, button, place, run_row, schedule_rows, section
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import NOT_A_MEMBER, Team, channel_of

log = structlog.get_logger()

MOST_LIVE, MOST_RECENT = 30, 10  # with the schedules, within a view's 100 blocks
RECENT_SEARCHED = 500
STOP, REFRESH = "home_stop", "home_refresh"
UNSURE = "Slack did not tell me which channels you are in, so I leave them out. Please refresh."
GUIDE = (
    "• *Start:* post an objective in a channel that I am in, or message me. In some channels you "
    "must mention me. Any message's menu also has “Run as objective”.\n"
    "• *Steer:* reply in the run's thread. Start a reply with `//` to keep it from me.\n"
    "• *Stop:* press Stop, reply `stop`, or react with :octagonal_sign:.\n"
    "• *Repeat:* `/taskthread every weekday at 9:00 OBJECTIVE`\n"
    "• *More:* `/taskthread help`"
)


class Home:
    def __init__(self, team: Team, engine: Engine, figures: Figures, commands: Commands) -> None:
        self._team = team
        self._engine = engine
        self._figures = figures
        self._commands = commands

    async def on_opened(self, event: Json) -> None:
        if event.get("tab") == "home":
            await self._publish(event["user"])

    async def on_left(self, event: Json) -> None:
        """Slack keeps a view, and shows it again before it tells us that the tab was opened."""
        user = event["user"]
        has_any = await self._engine.database.run(
            lambda c: bool(overview.recent(c, user, 1) or schedules.of_owner(c, user))
        )
        if has_any:
            await self._publish(user, left=event["channel"])

    async def on_press(self, body: Json) -> Json:
        action, user, remark = body["actions"][0], body["user"]["id"], ""
        if action["action_id"] == STOP:
            live = await self._engine.database.run(
                lambda connection: overview.live(connection, "owner", user), urgent=True
            )
            if (run_id := int(action["value"])) in live:
                await stop_now(self._engine, run_id, float(action["action_ts"]))
        elif self._commands.has_button(body):
            try:
                await self._commands.press(body)
            except Refused as refusal:
                remark = str(refusal)
        await self._publish(user, remark)
        return {}  # the view is the reply

    async def _publish(self, user: str, remark: str = "", left: str = "") -> None:
        if await self._team.is_member(user):
            blocks = await self._blocks(user, remark, left)
        else:
            blocks = [section(NOT_A_MEMBER)]
        view = {"type": "home", "blocks": blocks}
        await self._team.slack.insist("views.publish", user_id=user, view=view)

    async def _blocks(self, user: str, remark: str, left: str) -> list[Json]:
        try:
            theirs = await self._team.channels_of(user) - {left}
        except (SlackRefused, SlackUnsure) as error:
            log.warning("cannot list a person's channels", error=repr(error))
            theirs, remark = set(), UNSURE
        live, recent, own = await self._engine.database.run(partial(_find, user, theirs))

        async def row(id: int) -> Json:
            run = await self._engine.load(id)  # one at a time, so that a stop can go between
            return run_row(run, place(run.channel), self._team.me, self._figures)

        live_rows = [
            {**await row(id), "accessory": button("Stop", STOP, id)} for id in live[:MOST_LIVE]
        ]
        if len(live) > MOST_LIVE:
            live_rows.append(section(f"And {len(live) - MOST_LIVE} older ones."))
        own_rows = [block for one in own for block in schedule_rows(one, place(one.channel))]
        return [
            *([section(remark)] if remark else []),
            actions(button("Refresh", REFRESH)),
            *_part("Your live runs", live_rows),
            *_part("Your recent runs", [await row(id) for id in recent[:MOST_RECENT]]),
            *_part("Your schedules", own_rows),
            *_part("How it works", [section(GUIDE)]),
        ]


def _find(
    user: str, theirs: set[str], connection: Connection
) -> tuple[list[int], list[int], list[Schedule]]:
    """Their live runs, their ended ones and their schedules."""

    def shown(key: str) -> bool:  # a direct message in which they own something is their own
        return channel_of(key) in theirs or channel_of(key).startswith("D")

    live = overview.live(connection, "owner", user)
    latest = overview.recent(connection, user, RECENT_SEARCHED)
    return (
        [id for id, key in live.items() if shown(key)],
        [id for id, key in latest.items() if id not in live and shown(key)],
        [one for one in schedules.of_owner(connection, user) if shown(one.channel)],
    )


def _part(title: str, rows: list[Json]) -> list[Json]:
    header = {"type": "header", "text": {"type": "plain_text", "text": title}}
    return [header, *(rows or [section("None.")])]
