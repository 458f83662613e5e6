"""Posts a reply exactly once, and only in its thread."""

import contextlib
from collections.abc import Iterable

from agents.runs.run import Run
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team, channel_of

EVENT_TYPE = "taskthread_notice"  # Slack silently drops a type that has a dot


def label(name: str) -> Json:
    """The metadata by which a post can be looked up."""
    return {"event_type": EVENT_TYPE, "event_payload": {"id": name}}


class ThreadGone(Exception):
    pass


class Poster:
    def __init__(self, team: Team) -> None:
        self._slack = team.slack
        self._me = team.me
        self._in_doubt: set[int] = set()

    def doubt(self, run_id: int) -> None:
        """The run's next message may be in Slack already."""
        self._in_doubt.add(run_id)

    async def post(self, run: Run, name: str, urgent: bool, message: Json) -> str:
        """The message's ts. Its `name` travels with it, so that it can be looked up."""
        channel = channel_of(run.channel)
        metadata = label(f"{run.thread} {name}")
        if run.id in self._in_doubt:
            found = await self._look_up(channel, run.thread, metadata)
            self._in_doubt.discard(run.id)
            if found:
                return found
        try:
            posted = await self._slack.post(
                channel,
                owner=run.id,
                urgent=urgent,
                thread_ts=run.thread,
                metadata=metadata,
                **message,
            )
            ts: str = posted["ts"]
            if not posted["message"].get("thread_ts"):  # so Slack treats a deleted thread
                await self._delete(channel, ts)
                raise ThreadGone
        except SlackUnsure:
            self.doubt(run.id)
            raise
        except SlackRefused as refusal:
            raise ThreadGone if refusal.code == "thread_not_found" else refusal from None
        return ts

    async def in_channel(self, channel: str, oldest: str, metadata: Json) -> str | None:
        """The ts of such a post outside any thread, if one was made after `oldest`."""
        listing = self._slack.listing(
            "conversations.history",
            "messages",
            channel=channel,
            oldest=oldest,
            include_all_metadata=True,
        )
        return self._among([message async for message in listing], metadata)

    async def _look_up(self, channel: str, thread: str, metadata: Json) -> str | None:
        try:
            return self._among(await self._slack.thread(channel, thread), metadata)
        except SlackRefused as refusal:
            if refusal.code != "thread_not_found":
                raise
        if stray := await self.in_channel(channel, thread, metadata):
            await self._delete(channel, stray)
        raise ThreadGone

    def _among(self, messages: Iterable[Json], metadata: Json) -> str | None:
        ours = (message for message in messages if message.get("bot_id") == self._me.bot)
        wanted = metadata["event_payload"]
        found = (m["ts"] for m in ours if m.get("metadata", {}).get("event_payload") == wanted)
        return next(found, None)

    async def _delete(self, channel: str, ts: str) -> None:
        with contextlib.suppress(SlackRefused):
            await self._slack.insist("chat.delete", channel=channel, ts=ts)
