"""Empties the outbox into Slack: each thread in order, each message once."""

import asyncio
import contextlib
import time
from functools import partial

import structlog
from sqlalchemy import Connection

from agents import context
from agents.runs import inbox, notices, outbox, steering, store, tool_use
from agents.runs.change import Change
from agents.runs.engine import Engine
from agents.runs.inbox import Entry, Role
from agents.runs.lines import Line
from agents.runs.outbox import Pending
from agents.runs.run import Run
from bot.threads import blocks
from bot.threads.cards import Cards
from bot.threads.posting import Poster, ThreadGone
from bot.threads.uploads import upload
from bot.wording import Wording, calls_owner
from handlers.buttons import close_request
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team, channel_of

log = structlog.get_logger()

RENDER_IN_THREAD = 4_000  # characters
LONGEST_WAIT = 15
_URGENT = (notices.Stopped, notices.Paused)
_UNRENDERABLE = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_WHY_NOT = {
    "not_in_channel": "I was removed from the channel. Invite me back",
    "channel_not_found": "I can no longer see the channel. Invite me back",
    "is_archived": "the channel is archived. Unarchive it",
}


class Delivery:
    def __init__(self, team: Team, engine: Engine, wording: Wording, cards: Cards) -> None:
        self._team = team
        self._engine = engine
        self._wording = wording
        self._cards = cards
        self._poster = Poster(team)
        self._workers: dict[int, asyncio.Task[None]] = {}
        self._woken: dict[int, Line] = {}
        self._urgent: set[int] = set()

    async def start(self) -> None:
        for run_id in await self._engine.database.run(outbox.undelivered):
            self._poster.doubt(run_id)  # the last process may have died while it was posting
            self._wake(run_id)

    async def close(self) -> None:
        if workers := list(self._workers.values()):
            await asyncio.wait(workers, timeout=1)
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)

    def changed(self, change: Change) -> None:
        if change.tells(*_URGENT):
            self._urgent.add(change.run_id)
            self._team.slack.hurry(channel_of(change.channel), change.run_id)
        if change.notices:
            line = _line(change)
            if line is Line.NONE and change.run_id in self._workers:
                self._engine.lines.hurry(change.run_id)
            self._wake(change.run_id, line)

    def _wake(self, run_id: int, line: Line = Line.JOBS) -> None:
        self._woken[run_id] = min(line, self._woken.get(run_id, line))
        if run_id not in self._workers:
            self._workers[run_id] = asyncio.create_task(self._serve(run_id))

    async def _serve(self, run_id: int) -> None:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(run=run_id)
        seconds = 0.5
        while run_id in self._woken:
            line = self._woken.pop(run_id)
            try:
                await self._drain(run_id, line)
            except Exception as error:
                expected = isinstance(error, SlackUnsure | SlackRefused)
                log.warning(
                    "delivery will be tried again", error=repr(error), exc_info=not expected
                )
                self._wake(run_id, line)
                await asyncio.sleep(seconds)
                seconds = min(seconds * 1.5, LONGEST_WAIT)
        self._urgent.discard(run_id)
        del self._workers[run_id]

    async def _drain(self, run_id: int, line: Line) -> None:
        async with self._engine.lines.turn(line, run_id):
            run, pending = await self._engine.database.run(
                lambda c: (store.load(c, run_id), outbox.pending(c, run_id))
            )
        for item in pending:
            try:
                await self._deliver(run, item)
            except ThreadGone:
                log.info("the thread is gone")
                return await self._engine.abandon(run_id)
            except SlackRefused as refusal:
                if refusal.bad_token:
                    log.error(
                        "Slack refuses SLACK_BOT_TOKEN. Reinstall the app and set its new token."
                    )
                    raise
                return await self._give_up(run, item, refusal.code)
        return None

    async def _deliver(self, run: Run, item: Pending) -> None:
        channel = channel_of(run.channel)
        match item.notice:
            case notices.Acknowledged(messages):
                for ts in messages:
                    await self._quietly("reactions.add", channel=channel, timestamp=ts, name="+1")
            case notices.Dismissed():
                card = (await self._engine.load(run.id)).card
                await self._quietly("chat.delete", channel=channel, ts=card)
            case notices.Closed(request):
                await close_request(self._team, channel, run.thread, request)
            case notices.Shared():
                try:
                    await upload(self._team.slack, self._engine.database, run, item, item.notice)
                except (SlackRefused, FileNotFoundError) as error:
                    log.warning("a file was not uploaded", error=repr(error))
                    await self._post(run, item)  # until that works, the upload is tried again
                    failed = partial(tool_use.not_shared, path=item.notice.path)
                    await self._engine.change(run.id, failed, patient=True)
                    return None
            case _:
                return await self._post(run, item)
        await self._engine.database.run(partial(outbox.delivered, notice_id=item.id), patient=True)
        return None

    async def _post(self, run: Run, item: Pending) -> None:
        messages = await self._render(run, item.notice, plain=False)
        for page in range(min(item.page, len(messages) - 1), len(messages)):
            post = partial(self._poster.post, run, f"{item.id}.{page}", run.id in self._urgent)
            try:
                ts = await post(messages[page])
            except SlackRefused as refusal:
                if refusal.code not in _UNRENDERABLE:
                    raise
                log.warning("Slack refused the formatting", error=refusal.code)
                ts = await post((await self._render(run, item.notice, plain=True))[page])
            left = page + 1 if page + 1 < len(messages) else None
            posted = partial(_posted, run=run, item=item, ts=ts, next_page=left)
            await self._engine.database.run(posted, patient=True)
        if isinstance(item.notice, notices.Opened):
            self._cards.touch(run.id)

    async def _render(self, run: Run, notice: notices.Notice, *, plain: bool) -> list[Json]:
        words = self._wording.notice(notice, run, time.time())
        if isinstance(notice, notices.Opened):
            return [blocks.card(words)]
        sources = ""
        if words.recalled:
            recalled = await self._engine.database.run(lambda c: context.look_up(c, words.recalled))
            sources = blocks.sources(recalled, run.channel, self._team.me)
        if len(words.body) > RENDER_IN_THREAD:
            messages = await asyncio.to_thread(blocks.messages, words, sources, plain=plain)
        else:
            messages = blocks.messages(words, sources, plain=plain)
        if calls_owner(notice, run, time.time()):
            return blocks.mentioning(run.owner, messages)
        return messages

    async def _give_up(self, run: Run, item: Pending, code: str) -> None:
        """Stop the run and tell its owner. Its notices keep, for when someone resumes it."""
        log.warning("cannot post in the thread", error=code)
        await self._engine.change(run.id, steering.stop, patient=True)
        self._woken.pop(run.id, None)
        attempt = f"undelivered {item.id} {run.resumed_at}"
        entry = Entry(run.channel, attempt, run.id, Role.EVENT, time.time())
        if await self._engine.database.run(partial(inbox.record, entry=entry), patient=True):
            why = _WHY_NOT.get(code, f"Slack answers `{code}`. Let me post there")
            link = self._team.me.link(run.channel, run.thread)
            text = (
                f"I cannot post in <{link}|the thread of your objective>, because {why}, then "
                "reply `resume` in the thread. The work has stopped, and its results are kept."
            )
            with contextlib.suppress(SlackRefused, SlackUnsure):
                await self._team.slack.post(run.owner, text=text)

    async def _quietly(self, method: str, **arguments: str) -> None:
        """For what may have been done already, or no longer matters."""
        with contextlib.suppress(SlackRefused):
            await self._team.slack.call(method, **arguments)


def _line(change: Change) -> Line:
    """Only cards and results come in crowds."""
    if change.tells(notices.Opened):
        return Line.OPENING
    return Line.JOBS if change.tells_only(notices.Result) else Line.NONE


def _posted(
    connection: Connection, run: Run, item: Pending, ts: str, next_page: int | None
) -> None:
    is_card = isinstance(item.notice, notices.Opened)
    about = notices.about(item.notice)
    role = Role.CARD if is_card else Role.POST
    inbox.record(connection, Entry(run.channel, ts, run.id, role, float(ts), about=about))
    if is_card:
        outbox.set_card(connection, run.id, ts)
    if next_page is None:
        outbox.delivered(connection, item.id)
    else:
        outbox.turn_page(connection, item.id, next_page)
