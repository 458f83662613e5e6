"""One run, from its objective to an exit status."""

import asyncio
import contextlib
import shutil
import signal
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import partial
from pathlib import Path

from prompt_toolkit.application import run_in_terminal

from agents import context, prompts
from agents.plan import TaskState, Verdict
from agents.runs import approvals, notices, outbox, steering
from agents.runs.notices import Hold
from agents.runs.run import ENDED, Attachment, Refused, Run, State
from agents.runs.steering import Command, Said
from bot import wiring
from bot.operations import storage
from bot.settings import Settings, SetupError
from bot.terminal import files, keyboard
from bot.terminal.screen import Screen, inert
from bot.tools import Interface
from bot.wiring import Core
from bot.wording import Words

CHANNEL = "terminal"
ABANDONED_SECONDS = 3_600  # a younger call may belong to another `try`
NOBODY = "Nobody is here to answer. Assume what is sensible, say what you assumed, and go on."
_VERDICTS: dict[str, Verdict] = {
    **dict.fromkeys(("approve", "yes", "y"), "approved"),
    **dict.fromkeys(("deny", "no", "n"), "denied"),
}


class Status(IntEnum):
    ANSWERED = 0
    NO_ANSWER = 1
    NOT_ACHIEVED = 3
    STOPPED = 130


async def attempt(
    settings: Settings, objective: str, paths: Sequence[Path], output: Path
) -> Status:
    screen = Screen()
    if settings.uses_local_model:
        screen.say(
            f"Loading {settings.local_model}, a small local model. For better answers, set "
            "OPENAI_API_KEY, or OPENAI_BASE_URL and TASKTHREAD_MODEL."
        )
    wiring.make_folder(settings.data_dir)
    await asyncio.to_thread(prompts.load)
    # A database of its own, so that `try` works beside `serve` and never sees a channel's memory.
    place = storage.place_of(settings, of_try=True)
    async with wiring.open_core(settings, place, Interface(files.read)) as core:
        screen.say(core.memory.description)
        await core.budget.settle_abandoned(time.time() - ABANDONED_SECONDS, time.time())
        return await Session(core, screen, output).run(
            objective, tuple(map(files.attachment, paths))
        )


class Session:
    def __init__(self, core: Core, screen: Screen, output: Path) -> None:
        self._engine = core.engine
        self._wording = core.wording
        self._screen = screen
        self._output = output
        self._thread = uuid.uuid4().hex
        self._changed = asyncio.Event()
        self._live = keyboard.is_interactive()
        self._attended = True  # someone may still reply
        self._interrupted = False
        self._status = Status.NO_ANSWER
        self._tried: set[str] = set()
        self._listed = -1
        self._requests: list[int] = []  # shown, and not yet decided

    async def run(self, objective: str, attached: tuple[Attachment, ...]) -> Status:
        self._engine.watchers.append(lambda _: self._changed.set())
        try:
            run = await self._engine.start(replace(self._said(objective), files=attached))
        except Refused as refusal:
            raise SetupError(str(refusal)) from None
        assert run
        self._run = run
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._interrupt)
        listener = asyncio.create_task(self._listen())
        try:
            while not await self._step():
                await self._changed.wait()
        finally:
            listener.cancel()
            await asyncio.wait([listener])
        return (
            Status.STOPPED
            if self._run.state is State.STOPPED and self._interrupted
            else self._status
        )

    async def _step(self) -> bool:
        """Show what is new. True once there will be no more."""
        self._changed.clear()
        if self._interrupted:
            await self._engine.change(self._run.id, steering.stop, urgent=True)
        run = self._run = await self._engine.load(self._run.id)
        for item in await self._engine.database.run(partial(outbox.pending, run_id=run.id)):
            await self._show(item.notice)
            await self._engine.database.run(partial(outbox.delivered, notice_id=item.id))
        if not self._live and run.busy_since and len(run.tasks) > self._listed:
            self._listed = len(run.tasks)
            await self._show(notices.Status())
        if run.busy_since or self._changed.is_set():
            return False
        if self._interrupted or run.state in ENDED or run.state is State.STOPPED:
            return True
        return not self._attended and not await self._go_on_alone(run)

    async def _go_on_alone(self, run: Run) -> bool:
        """With nobody to reply, deny requests; and, once each, wrap up and answer a question."""
        if run.tasks_in(TaskState.ASKING):
            self._screen.say("Denied, since nobody is here to approve it.")
            await self._decide("denied", "default")
        elif run.hold in (Hold.TASK_CAP, Hold.SPEND_CAP) and "wrap up" not in self._tried:
            self._tried.add("wrap up")
            await self._engine.obey(run.id, Command.WRAP_UP, time.time())
        elif run.question and not run.halted and "reply" not in self._tried:
            self._tried.add("reply")
            await self._engine.hear(run.id, self._said(NOBODY))
        else:
            return False
        return True

    async def _show(self, notice: notices.Notice) -> None:
        if isinstance(notice, notices.Opened | notices.Closed):
            return
        words = self._wording.notice(notice, self._run, time.time())
        if isinstance(notice, notices.Shared):
            words = Words(lines=(await asyncio.to_thread(files.save, notice, self._output),))
        if isinstance(notice, notices.Request):
            self._requests.append(notice.id)
            how = "Type “approve” or “deny”."
            if len(self._run.tasks_in(TaskState.ASKING)) > 1:
                how += " Each reply decides the oldest open request."
            words = replace(words, footer=f"{words.footer.strip()} {how}")
        faulted = isinstance(notice, notices.Held) and notice.hold is Hold.FAULT
        if isinstance(notice, notices.Stopped) or (faulted and not self._attended):
            words = replace(words, footer="")  # there is no run to resume once we have exited
        if answer := isinstance(notice, notices.Answer):
            self._status = Status.NOT_ACHIEVED if notice.outcome == "failed" else Status.ANSWERED
        recalled = await self._engine.database.run(lambda c: context.look_up(c, words.recalled))
        await run_in_terminal(lambda: self._screen.show(words, recalled, answer=answer))

    async def _listen(self) -> None:
        lines = keyboard.typed(self._plan, self._interrupt) if self._live else keyboard.piped()
        async with contextlib.aclosing(lines):
            async for line in lines:
                if (text := line.strip()) and not text.startswith("//"):
                    await self._hear(text)
        self._attended = self._live = False
        self._changed.set()

    async def _hear(self, text: str) -> None:
        self._screen.say(f"\n> {text[:200]}")
        if (verdict := _VERDICTS.get(text.rstrip(".!").casefold())) and await self._decide(verdict):
            return
        try:
            await self._engine.hear(self._run.id, self._said(text))
        except Refused as refusal:
            self._screen.say(str(refusal))

    async def _decide(self, verdict: Verdict, by: str = "you") -> bool:
        """Decides the oldest open request, if there is one."""
        while self._requests:
            request = self._requests.pop(0)
            if await approvals.decide(self._engine, self._run.id, request, verdict, by):
                return True
        return False

    def _interrupt(self) -> None:
        self._interrupted = True
        self._changed.set()

    def _plan(self) -> str:
        card = self._wording.card(self._run, time.time())
        columns, rows = shutil.get_terminal_size()
        lines = ("", card.title, *card.lines[-max(1, rows - 6) :])
        return "\n".join(inert(line)[: columns - 1] for line in lines)

    def _said(self, text: str) -> Said:
        return Said(CHANNEL, self._thread, uuid.uuid4().hex, "you", text, time.time())
