"""Reads what the bot missed while it was down or disconnected."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from agents.background import Background
from agents.runs import channels, inbox, notices, outcomes, store
from agents.runs.change import Change
from agents.runs.database import StorageError
from agents.runs.engine import Engine
from agents.runs.run import Run
from handlers.messages import LATE_SECONDS, RETRIED_SECONDS, Messages
from handlers.modes import Modes
from handlers.reactions import Reactions
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team, channel_of
from handlers.text import from_a_person

log = structlog.get_logger()

DAY = 86_400
# How long before a gap a thread may have begun, for its new replies to be looked for. Slack itself
# sends again what came in a short gap, so then a shorter look will do.
OLDEST_ROOT, OLDEST_AFTER_SHORT_GAP = 30 * DAY, 2 * DAY
SHORT_GAP_SECONDS = 300
ASLEEP_SECONDS = 60
STRANDED_SECONDS = 10
_KINDS = "public_channel,private_channel,im,mpim"


class CatchUp:
    def __init__(
        self, team: Team, engine: Engine, messages: Messages, reactions: Reactions, modes: Modes
    ) -> None:
        self._team = team
        self._engine = engine
        self._messages = messages
        self._reactions = reactions
        self._modes = modes
        self._wanted = asyncio.Event()
        self._behind = True
        self._began = 0.0  # the round under way
        self._tasks = Background()
        self._read: set[tuple[str, str]] = set()  # threads, in this round

    async def start(self, first_start: float, leads: Callable[[], bool]) -> None:
        self._first_start, self._leads = first_start, leads
        await self._look_up_listened()
        self._engine.watchers.append(self._watch)
        self._tasks.start(self._serve())

    async def close(self) -> None:
        await self._tasks.close()

    def request(self) -> None:
        """Something may have been missed."""
        self._behind = True
        self._wanted.set()

    async def pulse(self, *, listening: bool) -> None:
        """Called every few seconds; `listening` if a socket is open."""
        if self._behind:
            return
        now, stranded = (
            self._team.me.now(),
            partial(store.any_unread, before=time.time() - STRANDED_SECONDS),
        )
        if listening and now - self._listened_at > ASLEEP_SECONDS:
            self.request()
        elif self._leads() and await self._engine.database.run(stranded):
            self.request()  # the process that was to read its thread has died
        elif listening:
            await self._listened(now)

    async def _serve(self) -> None:
        while await self._wanted.wait():
            self._wanted.clear()
            began = self._began = self._team.me.now()
            self._read = set()
            await _until_done(self._round)
            self._behind = self._wanted.is_set()
            await _until_done(
                partial(self._listened, began if self._behind else self._team.me.now())
            )

    async def _round(self) -> None:
        await self._look_up_listened()
        since = self._listened_at - RETRIED_SECONDS
        database = self._engine.database
        threads = await database.run(lambda c: store.threads_to_read(c, since - OLDEST_ROOT))
        async with asyncio.TaskGroup() as group:
            for key, thread in threads:
                group.create_task(self._thread_once(channel_of(key), thread))
            group.create_task(_until_done(partial(self._channels, since)))
        await database.run(
            lambda connection: inbox.prune(connection, since - 2 * OLDEST_AFTER_SHORT_GAP)
        )

    async def _channels(self, since: float) -> None:
        listing = self._team.slack.listing(
            "users.conversations", "channels", types=_KINDS, exclude_archived=True
        )
        found = [info async for info in listing]
        await asyncio.gather(*(_until_done(partial(self._channel, info, since)) for info in found))

    async def _channel(self, info: Json, since: float) -> None:
        channel = info["id"]
        mode = await self._modes.of(channel, info=info)
        floor = max(self._first_start, mode.joined_at)
        short = self._began - self._listened_at < SHORT_GAP_SECONDS
        oldest = since - (OLDEST_AFTER_SHORT_GAP if short else OLDEST_ROOT)
        found = []
        try:
            async for message in self._team.slack.listing(
                "conversations.history",
                "messages",
                channel=channel,
                oldest=f"{oldest:.6f}",
            ):
                found.append(message)
        except SlackRefused as refusal:
            if refusal.bad_token:
                raise
            log.warning("cannot read a channel", channel=channel, error=refusal.code)
        # Our own join comes first, since nothing before it is work.
        found.sort(key=lambda m: (m.get("user") != self._team.me.user, float(m["ts"])))
        for message in found:
            if float(message.get("edited", message)["ts"]) > since:
                await self._take(channel, message)
        for message in found:
            if float(message.get("latest_reply", 0)) > max(since, floor):
                await self._thread_once(channel, message["ts"], since)

    async def _thread_once(self, channel: str, ts: str, since: float = 0) -> None:
        if (channel, ts) not in self._read:
            self._read.add((channel, ts))
            await _until_done(partial(self._thread, channel, ts, since))

    async def _thread(self, channel: str, ts: str, since: float) -> None:
        key = self._team.me.key(channel)
        run_id = await self._engine.database.run(lambda c: store.in_thread(c, key, ts))
        run = await self._engine.load(run_id) if run_id else None
        try:
            thread = await self._team.slack.thread(channel, ts)
        except SlackRefused as refusal:
            if refusal.code == "thread_not_found":
                return await self._engine.abandon(run_id) if run_id else None
            if refusal.bad_token:
                raise
            thread = []  # delivery finds the same, stops the run and tells its owner
        if run and run.busy_since is None:
            await self._keep_still(run, thread)
        for message in thread:
            if message.get("subtype") == "tombstone":
                await self._messages.deleted(
                    channel, message["ts"], float(thread[-1]["ts"]), gone=False
                )
            elif run_id or float(message["ts"]) > since:
                await self._take(channel, message)
        if thread:
            await self._reactions.catch_up(channel, thread)
        if run and thread:
            await self._messages.missing(channel, run, thread)
        if run:
            late = self._is_late(run.created_at)
            await self._engine.change(run.id, partial(outcomes.caught_up, late=late))
        return None

    async def _keep_still(self, run: Run, thread: list[Json]) -> None:
        """A missed `resume` must start nothing before the stop that may follow it is read."""
        since = self._listened_at - RETRIED_SECONDS
        said = [m["ts"] for m in thread if from_a_person(m) and float(m["ts"]) > since]
        await self._engine.change(
            run.id,
            lambda run: run._replace(unread=True) if run.busy_since is None else run,
            provided=lambda c: not all(inbox.find(c, run.channel, ts) for ts in said),
        )

    async def _take(self, channel: str, message: Json) -> None:
        at = float(message.get("edited", message)["ts"])
        try:
            await self._messages.take(channel, message, late=self._is_late(at))
        except (SlackRefused, SlackUnsure, StorageError):
            raise
        except Exception:  # one odd message must not keep all the others unread
            log.exception("a missed message was not handled", channel=channel, ts=message["ts"])

    def _is_late(self, at: float) -> bool:
        """Whether something dates from before this round, and the gap has been a long one."""
        return at < self._began and self._team.me.now() - self._listened_at > LATE_SECONDS

    def _watch(self, change: Change) -> None:
        """A new run whose thread already holds something waits until that is read."""
        if change.unread and change.tells(notices.Opened) and self._leads():
            channel = channel_of(change.channel)
            self._read.add((channel, change.thread))
            self._tasks.start(_until_done(partial(self._thread, channel, change.thread, 0)))

    async def _look_up_listened(self) -> None:
        """Another process may have listened while this one did not."""
        self._listened_at = await self._engine.database.run(
            lambda connection: channels.moment(connection, "listened", self._first_start),
            patient=True,  # with no backing off: after an outage, a stop may be waiting
        )

    async def _listened(self, at: float) -> None:
        await self._engine.database.run(lambda c: channels.set_moment(c, "listened", at))
        self._listened_at = at


async def _until_done(work: Callable[[], Awaitable[None]]) -> None:
    seconds = 1
    while True:
        try:
            return await work()
        except Exception as error:
            log.warning("catching up failed, and will be tried again", error=repr(error))
            await asyncio.sleep(seconds)
            seconds = min(2 * seconds, 30)
