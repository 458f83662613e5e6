"""Whether every post in a channel is an objective, or only those that mention the bot."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import Connection

from agents.runs import channels
from agents.runs.channels import Channel
from agents.runs.database import Database
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team

SWITCH = "mode"
SAME_JOIN_SECONDS = 10  # one join comes as an event and as a message, a moment apart
_HOW = "Reply in its thread to steer, and reply `stop` or react :octagonal_sign: to stop."


class Modes:
    def __init__(self, team: Team, database: Database) -> None:
        self._team = team
        self._database = database

    async def of(self, channel: str, *, shared: bool = False, info: Json | None = None) -> Channel:
        """A channel that becomes shared goes back to mentions only, unless a member chose."""
        key = self._team.me.key(channel)
        known = await self._database.run(lambda connection: channels.find(connection, key))
        if known is None and info is None and not channel.startswith("D"):
            info = (await self._team.slack.insist("conversations.info", channel=channel))["channel"]
        crowded = shared or any(
            (info or {}).get(f) for f in ("is_general", "is_ext_shared", "is_mpim")
        )
        crowded = crowded and not channel.startswith("D")
        if known and (known.chosen or known.mentions_only or not crowded):
            return known
        return await self.change(
            key, lambda old: old if old.chosen else replace(old, mentions_only=crowded)
        )

    async def joined(self, channel: str, at: float) -> None:
        known = await self.of(channel)
        is_new = False

        def join(old: Channel) -> Channel:
            nonlocal is_new
            is_new = at > old.joined_at + SAME_JOIN_SECONDS
            return replace(old, joined_at=at) if is_new else old

        known = await self.change(known.id, join)
        if is_new:
            with contextlib.suppress(SlackRefused, SlackUnsure):
                await self._team.slack.post(channel, **self._greeting(known))

    async def switch(self, channel: str, ts: str, user: str, value: str, at: float) -> None:
        wanted = value == "mentions"
        known = await self.change(
            self._team.me.key(channel),
            lambda old: replace(old, mentions_only=wanted, chosen=True, mode_at=at),
        )
        message = self._greeting(known, f" Set by <@{user}>.")
        await self._team.slack.insist("chat.update", channel=channel, ts=ts, **message)

    async def change(self, key: str, change: Callable[[Channel], Channel]) -> Channel:
        def work(connection: Connection) -> Channel:
            channel = change(channels.find(connection, key) or Channel(key, mentions_only=False))
            channels.save(connection, channel)
            return channel

        return await self._database.run(work)

    def _greeting(self, channel: Channel, signature: str = "") -> Json:
        if channel.mentions_only:
            mode = f"Here I take an objective only when you mention <@{self._team.me.user}>."
            label, value = "Take every post", "all"
        else:
            mode = "Here I take every post as an objective, unless it starts with `//` or a name."
            label, value = "Mentions only", "mentions"
        text = f"{mode} {_HOW}{signature}"
        button = {"type": "button", "action_id": SWITCH, "value": value}
        button_with_label = {**button, "text": {"type": "plain_text", "text": label}}
        section = {"type": "section", "text": {"type": "mrkdwn", "text": text}}
        return {
            "text": mode,
            "blocks": [section, {"type": "actions", "elements": [button_with_label]}],
        }
