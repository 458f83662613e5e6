"""What a message means: an objective, a steer, an edit, a deletion, or nothing."""

from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from agents.memory import forgetting
from agents.runs import inbox, steering, store
from agents.runs.engine import Engine
from agents.runs.inbox import Entry, Role
from agents.runs.lines import Line
from agents.runs.run import Refused, Run
from agents.runs.steering import Command, Said
from handlers import text
from handlers.attachments import attachments_of, described
from handlers.modes import Modes
from handlers.slack import Json, SlackRefused
from handlers.team import Team

THREAD_FILES = 10  # the newest, from a thread that a run is started in
FILES_ONLY = "(Files, with no message.)"
LATE_SECONDS = 3_600  # work that was missed for longer is offered instead of done
RETRIED_SECONDS = 600  # events come out of order, and Slack tries again for five minutes
NO_OBJECTIVE = "What would you like done? Put the objective in the same message."
NOTHING_RUNS = "To do that to a run, reply in its thread. Here, I have taken it as no objective."


class Messages:
    def __init__(self, team: Team, engine: Engine, modes: Modes, first_start: float) -> None:
        self._team = team
        self._me = team.me
        self._engine = engine
        self._modes = modes
        self._first_start = first_start

    async def on_event(self, event: Json, *, shared: bool = False) -> None:
        channel, at = event["channel"], float(event["ts"])
        match event.get("subtype"), event.get("message", {}).get("subtype"):
            case ("message_deleted", _):
                thread = event.get("previous_message", {}).get("thread_ts")
                await self.deleted(channel, event["deleted_ts"], at, gone=True, thread=thread)
            case ("message_changed", "tombstone"):
                await self.deleted(channel, event["message"]["ts"], at, gone=False)
            case ("message_changed", _):
                await self._changed(channel, event["message"], event.get("previous_message"), at)
            case _:
                late = self._me.now() - at > LATE_SECONDS
                await self.take(channel, event, shared=shared, late=late)

    async def take(
        self, channel: str, message: Json, *, shared: bool = False, late: bool = False
    ) -> None:
        """Act on a message, live or from history, unless that has been done."""
        if float(message["ts"]) < self._first_start:
            return
        if message.get("subtype") in ("channel_join", "group_join"):
            if message.get("user") == self._me.user:
                await self._modes.joined(channel, float(message["ts"]))
            return
        aside = text.is_aside(message.get("text", ""), self._me.user)
        if not text.from_a_person(message) or (aside and "edited" not in message):
            return
        said = replace(self._said(channel, message), late=late)
        database, in_thread = self._engine.database, said.thread != said.message
        async with self._engine.lines.turn(Line.NONE if in_thread else Line.OPENING):
            known, run_id = await database.run(lambda c: _place(c, said), urgent=in_thread)
        try:
            if known:
                if known.run_id and known.digest != said.digest:
                    at = float(message.get("edited", message)["ts"])
                    await self._edited(channel, message, known.run_id, replace(said, at=at))
            elif aside:
                return
            elif run_id:
                await self._reply(run_id, said)
            else:
                await self._objective(channel, message, said, shared)
        except Refused as refusal:
            await self._refuse(channel, said, str(refusal))

    async def deleted(
        self, channel: str, ts: str, at: float, *, gone: bool, thread: str | None = None
    ) -> None:
        key = self._me.key(channel)

        def forget(connection: Connection) -> Entry | None:
            forgetting.forget_message(connection, key, ts, thread or ts)
            return inbox.find(connection, key, ts)

        known = await self._engine.database.run(forget, urgent=True)
        if known is None:
            await self._engine.database.run(lambda c: inbox.run_in(c, key, ts, at))
        elif (run_id := known.run_id) and known.role == Role.STEER:
            await self._engine.change(run_id, lambda run: steering.withdraw(run, ts))
        elif run_id and known.role == Role.OBJECTIVE:
            if gone and (await self._engine.load(run_id)).thread == ts:
                await self._engine.abandon(run_id)
            else:  # only once, or each catch-up would undo a `resume`
                entry = Entry(key, f"deleted {ts}", run_id, Role.EVENT, at)
                once = partial(inbox.record, entry=entry)
                stop = partial(steering.stop_as_latest, at=at)
                await self._engine.change(run_id, stop, provided=once, urgent=True)

    async def missing(self, channel: str, run: Run, thread: list[Json]) -> None:
        """History shows a deleted reply only by its absence."""
        ours = {run.message, *(steer.message for steer in run.steers if steer.text)}
        for ts in ours - {message["ts"] for message in thread}:
            await self.deleted(channel, ts, float(thread[-1]["ts"]), gone=True)

    async def _objective(self, channel: str, message: Json, said: Said, shared: bool) -> None:
        mentioned = text.mentions(said.text, self._me.user)
        in_thread = said.thread != said.message
        if in_thread and not (mentioned or channel.startswith("D")):
            return
        mode = await self._modes.of(channel, shared=shared)
        if said.at < mode.joined_at or (
            not mentioned and (mode.mentions_only or said.at < mode.mode_at)
        ):
            return
        thread = await self._thread_so_far(channel, said, shared) if in_thread else [message]
        if not thread:
            return
        said = await self._from_member(said)
        earlier = [m for m in thread if float(m["ts"]) < said.at]
        said, background = await in_context(self._team, said, earlier)
        if steering.command_in(said.text):
            raise Refused(NOTHING_RUNS)
        if not said.text:
            if not background:
                if mentioned:
                    raise Refused(NO_OBJECTIVE)
                return
            said = replace(said, text="Help with what this thread asks for.")
        replied = message.get("reply_count") or float(thread[-1]["ts"]) > said.at
        stirred = bool(replied) or any(m.get("reactions") for m in thread)
        run = await self._engine.start(
            said, addressed=mentioned, background=background, unread=stirred
        )
        if run is None and in_thread:  # another mention started the thread's run meanwhile
            _, run_id = await self._engine.database.run(lambda c: _place(c, said))
            if run_id:
                await self._engine.hear(run_id, said)

    async def _thread_so_far(self, channel: str, said: Said, shared: bool) -> list[Json]:
        """Empty if it is gone, or if `said` has overtaken its objective and is a reply to that."""
        try:
            thread = await self._team.slack.thread(channel, said.thread)
        except SlackRefused as refusal:
            if refusal.code == "thread_not_found":
                return []
            raise
        for message in thread:
            if 0 < said.at - float(message["ts"]) < RETRIED_SECONDS:
                await self.take(channel, message, shared=shared, late=said.late)
        known, run_id = await self._engine.database.run(lambda c: _place(c, said))
        if run_id:
            await self._reply(run_id, said)
        return [] if known or run_id else thread

    async def _reply(self, run_id: int, said: Said) -> None:
        words = text.without_mention(said.text, self._me.user)
        if steering.command_in(words) is Command.STOP:  # anyone may, so it waits for no look-up
            await self._engine.hear(run_id, replace(said, text=words))
        elif words or said.files:
            await self._engine.hear(run_id, await self._from_member(said))

    async def _changed(self, channel: str, message: Json, before: Json | None, at: float) -> None:
        if not text.from_a_person(message) or (
            before and before.get("text") == message.get("text")
        ):
            return
        said = self._said(channel, message)
        known, run_id = await self._engine.database.run(lambda c: _place(c, said, edit=True))
        try:
            if known and known.run_id:
                await self._edited(channel, message, known.run_id, replace(said, at=at))
            elif not known and (run_id or _gains_mention(message, before, self._me.user)):
                await self.take(channel, message)
        except Refused as refusal:
            await self._refuse(channel, replace(said, message=f"{said.message} {at}"), str(refusal))

    async def _edited(self, channel: str, message: Json, run_id: int, said: Said) -> None:
        if text.is_aside(said.text, self._me.user):
            await self._engine.change(run_id, lambda run: steering.withdraw(run, said.message))
            return
        await self._engine.edit(run_id, await self._from_member(said))
        mentioned = text.mentions(said.text, self._me.user)
        if mentioned and await self._engine.database.run(lambda c: _make_way(c, said)):
            await self._objective(channel, message, said, shared=False)

    async def _from_member(self, said: Said) -> Said:
        await self._team.require_member(said.author)
        words = await text.plain(self._team, said.text)
        files = await described(self._team.slack, said.files)
        return replace(said, text=words or (FILES_ONLY if files else ""), files=files)

    async def _refuse(self, channel: str, said: Said, why: str) -> None:
        entry = Entry(said.channel, said.message, None, Role.EVENT, said.at)
        if await self._engine.database.run(lambda connection: inbox.record(connection, entry)):
            thread = None if said.message.startswith(said.thread) else said.thread
            await self._team.whisper(channel, said.author, why, thread)

    def _said(self, channel: str, message: Json) -> Said:
        """With its text still as Slack sent it."""
        ts, key = message["ts"], self._me.key(channel)
        thread, words = message.get("thread_ts") or ts, message.get("text", "")
        said = Said(key, thread, ts, message["user"], words, float(ts), text.digest(message))
        return replace(said, files=attachments_of(message))


async def in_context(team: Team, said: Said, thread: list[Json]) -> tuple[Said, str]:
    """An objective with its thread's files, and the thread as its background."""
    files = [f for m in await text.readable(team, thread) for f in attachments_of(m)]
    said = replace(said, files=(*await described(team.slack, files[-THREAD_FILES:]), *said.files))
    return said, await text.transcript(team, thread)


def _place(
    connection: Connection, said: Said, edit: bool = False
) -> tuple[Entry | None, int | None]:
    """What is known of the message, or else the run in whose thread it stands."""
    known = inbox.find(connection, said.channel, said.message)
    if known or (said.thread == said.message and not edit):
        return known, None
    run_id = inbox.run_in(connection, said.channel, said.thread, said.at)
    if run_id and said.at < store.load(connection, run_id).created_at:
        return Entry(said.channel, said.message, None, Role.EVENT, said.at), None  # only context
    return None, run_id


def _make_way(connection: Connection, said: Said) -> bool:
    """Forget a post that was taken for no objective, so that it can be taken anew."""
    known = inbox.find(connection, said.channel, said.message)
    if not known or known.role != Role.OBJECTIVE:
        return False
    return inbox.make_way(connection, said.channel, said.thread, said.message)


def _gains_mention(message: Json, before: Json | None, me: str) -> bool:
    had = before is None or text.mentions(before.get("text", ""), me)
    return not had and text.mentions(message.get("text", ""), me)
