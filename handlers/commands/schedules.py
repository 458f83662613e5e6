"""`every`, `cron` and `schedules`: making, listing and changing recurring objectives."""

import re
import time
from dataclasses import replace
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sqlalchemy import Connection

from agents.runs import steering
from agents.runs.engine import Engine
from agents.runs.run import Refused
from agents.schedules import phrases, store
from agents.schedules.schedule import UNLISTED, Schedule, Standing, activated, deleted, paused
from handlers import text
from handlers.commands.command import Asked, Press, Subcommand
from handlers.inert import short
from handlers.layout import CHANGE_SCHEDULE, actions, button, schedule_rows, section
from handlers.slack import Json
from handlers.team import Team

CONFIRM, CANCEL = "schedule_confirm", "schedule_cancel"
VERBS = "pause", "resume", "delete"
HOW = "`/taskthread schedules` lists them. To change one, add `pause 3`, `resume 3` or `delete 3`."
NONE = "This channel has no schedules. To make one: `/taskthread every weekday at 9:00 OBJECTIVE`."
GONE = "There is no such schedule. It may have been deleted."
LAPSED = "That proposal was cancelled or has lapsed. Please give the command again."
NOT_YOURS = "Only its owner or a workspace admin can change a schedule."
NO_ZONE = "I cannot tell your time zone. Set it in Slack under Preferences, Language & region."


class ScheduleCommands:
    def __init__(self, team: Team, engine: Engine) -> None:
        self._team = team
        self._database = engine.database
        self._limits = engine.limits

    def entries(self) -> list[Subcommand | Press]:
        listing = "List, pause, resume or delete this channel's schedules."
        repeat = "Repeat an objective here, in your time zone."
        return [
            Subcommand("every", "every weekday at 9:00 OBJECTIVE", repeat, self._propose),
            Subcommand("cron", "cron 0 9 * * 1-5 OBJECTIVE", "The same, as cron.", self._propose),
            Subcommand("schedules", "schedules [pause|resume|delete N]", listing, self._schedules),
            Press(CONFIRM, partial(self._decide, True)),
            Press(CANCEL, partial(self._decide, False)),
            *(
                Press(action, partial(self._change, verb))
                for action, verb in zip(CHANGE_SCHEDULE, VERBS, strict=True)
            ),
        ]

    async def _propose(self, asked: Asked) -> Json:
        steering.check_length(asked.text, self._limits)
        cron, objective = phrases.parse(await text.plain(self._team, asked.text))
        zone, now = (await self._team.person(asked.user)).zone, time.time()
        try:
            ZoneInfo(zone)
        except (ZoneInfoNotFoundError, ValueError):
            raise Refused(NO_ZONE) from None
        key = self._team.me.key(asked.channel)
        wanted = Schedule(0, key, asked.user, objective, cron, zone, now)
        timing = wanted.timing
        timing.check(now)
        draft = await self._database.run(lambda connection: store.draft(connection, wanted))
        times = "\n".join(f"• {timing.local(at)}" for at in timing.upcoming(now, 3))
        return {
            "text": "Shall I run this on a schedule?",
            "blocks": [
                section(f"*Shall I run this on a schedule?*\n{short(objective, 2_500)}"),
                section(f"{short(timing.describe(), 1_000)}. The next three times:\n{times}"),
                actions(
                    {**button("Confirm", CONFIRM, draft.id), "style": "primary"},
                    button("Cancel", CANCEL, draft.id),
                ),
            ],
        }

    async def _decide(self, confirmed: bool, asked: Asked) -> Json:
        now = time.time()

        def work(connection: Connection) -> Schedule | None:
            found = store.find(connection, int(asked.text))
            if found and found.owner != asked.user:
                raise Refused("Only the person who proposed a schedule can confirm or cancel it.")
            if found is None or found.state != Standing.DRAFT:
                return found
            if not confirmed or found.created_at < now - store.DRAFT_SECONDS:
                return store.change(connection, found.id, deleted)
            store.check_room(connection, found)
            return store.change(connection, found.id, partial(activated, now=now))

        schedule = await self._database.run(work)
        if schedule is None or schedule.state in UNLISTED:
            return {"text": LAPSED if confirmed else "Cancelled. Nothing is scheduled."}
        title = "Scheduled. Each firing opens a new thread here."
        rows = schedule_rows(schedule, f"<@{schedule.owner}>")
        return {"text": title, "blocks": [section(title), *rows]}

    async def _schedules(self, asked: Asked) -> Json:
        words = asked.text.casefold()
        if found := re.fullmatch(rf"({'|'.join(VERBS)})\s+#?(\d{{1,9}})\.?", words):
            return await self._change(found[1], replace(asked, text=found[2]))
        if words not in ("", "list"):
            raise Refused(HOW)
        return await self._list(asked.channel)

    async def _change(self, verb: str, asked: Asked) -> Json:
        id, now = int(asked.text), time.time()
        found = await self._database.run(lambda connection: store.find(connection, id))
        if found is None or found.state in UNLISTED:
            raise Refused(GONE)
        if found.owner != asked.user and not (await self._team.person(asked.user)).admin:
            raise Refused(NOT_YOURS)
        transition = {"pause": paused, "delete": deleted}.get(verb) or partial(activated, now=now)
        await self._database.run(lambda connection: store.change(connection, id, transition))
        return await self._list(asked.channel, f"Schedule {id} is {verb}d.")

    async def _list(self, channel: str, news: str = "") -> Json:
        key = self._team.me.key(channel)
        found = await self._database.run(lambda connection: store.in_channel(connection, key))
        if not found:
            return {"text": news or NONE}
        title = news or "This channel's schedules:"
        rows = [row for one in found for row in schedule_rows(one, f"<@{one.owner}>")]
        return {"text": title, "blocks": [section(title), *rows]}
