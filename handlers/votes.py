"""👍 and 👎 on a result or an answer. Only members' count."""

import asyncio
from functools import partial

from agents.memory import feedback
from agents.memory.feedback import Vote
from agents.runs.database import Database
from handlers.slack import Json
from handlers.team import Team

_UP = {"+1", "thumbsup", "thumbs_up", "thumbsup_all"}
_DOWN = {"-1", "thumbsdown", "thumbs_down"}
# A reaction can overtake Slack's reply to our post, and so our record of that post.
_WAITS = (0.05, 0.2, 0.6, 0)


class Votes:
    def __init__(self, team: Team, database: Database) -> None:
        self._team = team
        self._database = database

    async def on_event(self, event: Json) -> None:
        item, me = event["item"], self._team.me.user
        if item["type"] != "message" or event.get("item_user", me) != me:
            return
        stands, at = event["type"] == "reaction_added", float(event["event_ts"])
        vote = await self._vote(
            item["channel"], item["ts"], event["user"], event["reaction"], stands, at
        )
        if vote:
            for seconds in _WAITS:
                if await self._database.run(partial(feedback.cast, vote=vote)):
                    return
                await asyncio.sleep(seconds)

    async def catch_up(self, channel: str, thread: list[Json]) -> None:
        """History gives no time for a reaction, so any event about it has the last word."""
        for message in thread:
            ts, ours = message["ts"], message.get("bot_id") == self._team.me.bot
            for reaction in message.get("reactions", []) if ours else ():
                for user in reaction["users"]:
                    if vote := await self._vote(
                        channel, ts, user, reaction["name"], True, float(ts)
                    ):
                        await self._database.run(partial(feedback.cast, vote=vote))

    async def _vote(
        self, channel: str, ts: str, user: str, reaction: str, stands: bool, at: float
    ) -> Vote | None:
        name, _, tone = reaction.partition("::")
        if name not in _UP | _DOWN or user == self._team.me.user:
            return None
        if stands and not await self._team.is_member(user):
            return None
        return Vote(self._team.me.key(channel), ts, user, name in _UP, tone, stands, at)
