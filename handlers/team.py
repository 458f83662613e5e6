"""The workspace that the bot is installed in, and who in it may give it work."""

import contextlib
import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Self

from async_lru import alru_cache

from agents.runs.run import Refused
from handlers.slack import Json, Slack, SlackRefused, SlackUnsure

NOT_A_MEMBER = (
    "Sorry, I only take work from full members of this workspace, so I have not read that. You can "
    "still stop a run. Whoever runs me can let you in with TASKTHREAD_ALLOWED_USERS."
)
CANNOT_SAVE = (
    "I cannot save anything just now, because my database is down or its disk is full. I will "
    "pick this up as soon as I can save again. If that takes long, please tell whoever runs me."
)


@dataclass(frozen=True, slots=True)
class Identity:
    team: str
    enterprise: str | None
    user: str
    bot: str
    url: str
    skew: float  # how far Slack's clock is ahead of ours

    @classmethod
    async def of(cls, slack: Slack) -> Self:
        auth = await slack.call("auth.test")
        date = {name.lower(): value for name, value in auth.headers.items()}.get("date")
        skew = parsedate_to_datetime(date).timestamp() - time.time() if date else 0
        ids = auth["team_id"], auth.get("enterprise_id"), auth["user_id"], auth["bot_id"]
        return cls(*ids, auth["url"], skew if abs(skew) > 3 else 0)  # the header is to the second

    def now(self) -> float:
        return time.time() + self.skew

    def key(self, channel: str) -> str:
        """The engine's name for a channel, which is also its memory's namespace."""
        return f"{self.team}-{channel}"

    def link(self, key: str, ts: str) -> str:
        return f"{self.url}archives/{channel_of(key)}/p{ts.replace('.', '')}"


@dataclass(frozen=True, slots=True)
class Person:
    member: bool
    name: str
    zone: str = ""
    admin: bool = False


def channel_of(key: str) -> str:
    return key.partition("-")[2]


class Team:
    def __init__(
        self,
        slack: Slack,
        me: Identity,
        allowed: frozenset[str],
        approvers: frozenset[str] = frozenset(),
    ) -> None:
        self.slack = slack
        self.me = me
        self.approvers = approvers
        self._allowed = allowed
        self._user = alru_cache(maxsize=10_000, ttl=300)(self._look_up)
        self._whisper_once = alru_cache(maxsize=10_000, ttl=600)(self.whisper)

    def only_while(self, leads: Callable[[], bool]) -> Self:
        """The same team and rate limits, for work that a former leader must not finish."""
        team = copy.copy(self)
        team.slack = copy.copy(self.slack)
        team.slack.may_send = leads
        return team

    def is_foreign(self, message: Json) -> bool:
        return message.get("user_team") not in (None, self.me.team, self.me.enterprise)

    async def is_member(self, user: str) -> bool:
        return user in self._allowed or (await self._user(user)).member

    async def require_member(self, user: str) -> None:
        if not await self.is_member(user):
            raise Refused(NOT_A_MEMBER)

    async def person(self, user: str) -> Person:
        """As Slack has them now, and not as they were a few minutes ago."""
        self._user.cache_invalidate(user)
        return await self._user(user)

    async def has_bot(self, channel: str) -> bool:
        info = await self._info(channel)
        return bool(info and info.get("is_member", True))  # a direct message does not say

    async def channels_of(self, user: str) -> set[str]:
        """Of the private ones, Slack names only those that the bot is in too."""
        kinds = "public_channel,private_channel,mpim"
        listing = self.slack.listing("users.conversations", "channels", user=user, types=kinds)
        return {info["id"] async for info in listing}

    async def is_shut_out(self, user: str, channel: str) -> bool:
        info = await self._info(channel)
        private = info.get("is_private") and not info.get("is_im")
        return bool(private) and channel not in await self.channels_of(user)

    async def name(self, user: str) -> str:
        """An outsider's name is text that they wrote, so it stays unknown."""
        return (await self._user(user)).name if await self.is_member(user) else "someone"

    async def whisper(self, channel: str, user: str, text: str, thread: str | None = None) -> None:
        """Tell one person, if Slack can be reached. `text` must be our own."""
        with contextlib.suppress(SlackRefused, SlackUnsure):
            await self.slack.insist(
                "chat.postEphemeral", channel=channel, user=user, text=text, thread_ts=thread
            )

    async def cannot_save(self, channel: str, user: str, thread: str | None) -> None:
        """Said once, however often the same work is tried again."""
        await self._whisper_once(channel, user, CANNOT_SAVE, thread)

    async def close(self) -> None:
        await self._whisper_once.cache_close()
        await self._user.cache_close()

    async def _info(self, channel: str) -> Json:
        """Empty if the bot cannot see it."""
        try:
            return dict((await self.slack.insist("conversations.info", channel=channel))["channel"])
        except SlackRefused as refusal:
            if refusal.code in ("channel_not_found", "not_in_channel"):
                return {}
            raise

    async def _look_up(self, id: str) -> Person:
        try:
            user = (await self.slack.insist("users.info", user=id))["user"]
        except SlackRefused as refusal:
            if refusal.code in ("user_not_found", "user_not_visible"):
                return Person(False, id)
            raise
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        ours = user.get("team_id") == self.me.team or (
            enterprise and enterprise == self.me.enterprise
        )
        limited = any(user.get(f) for f in ("is_restricted", "is_ultra_restricted", "is_stranger"))
        name = user.get("profile", {}).get("display_name") or user.get("real_name") or id
        member = (id in self._allowed or (ours and not limited)) and not user.get("deleted")
        admin = ours and (user.get("is_admin") or user.get("is_owner"))
        return Person(bool(member), name, user.get("tz") or "", bool(admin))
