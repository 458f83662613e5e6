"""Transitions that people cause."""

import string
from dataclasses import dataclass, replace
from enum import StrEnum

from agents.plan import TaskState, titles
from agents.runs import notices
from agents.runs.notices import Hold
from agents.runs.run import ENDED, LIVE, Attachment, Limits, Refused, Run, State, Steer, SteerState


@dataclass(frozen=True, slots=True)
class Said:
    """A person's message."""

    channel: str
    thread: str
    message: str
    author: str
    text: str
    at: float
    digest: str = ""  # of the text as it was sent, to tell an edit from other changes
    late: bool = False  # found after long downtime: offered, and not acted on
    files: tuple[Attachment, ...] = ()


class Command(StrEnum):
    STOP = "stop"
    PAUSE = "pause"
    RESUME = "resume"
    STATUS = "status"
    WRAP_UP = "wrap up"


_WORDS = {str(command): command for command in Command}
_WORDS |= {"cancel": Command.STOP, "continue": Command.RESUME}


def command_in(text: str) -> Command | None:
    return _WORDS.get(" ".join(text.split()).strip(string.punctuation + " …。！？").casefold())


def check_length(text: str, limits: Limits) -> None:
    if len(text) > limits.message_length:
        raise Refused(
            f"That message is too long: it has {len(text):,} characters, and my limit is "
            f"{limits.message_length:,}. Please shorten it, or send it in parts."
        )


def hear(run: Run, said: Said, limits: Limits) -> Run:
    """A reply in the run's thread: a command or a steer."""
    if said.at < run.created_at:  # part of the thread that the run was started in
        return run
    if run.state is State.DISMISSED:  # while this reply was on its way
        return run
    command = command_in(said.text)
    if command is not Command.STOP:
        run = attach(run, said.files, limits)
    expects_words = not run.halted and (run.question or run.state is State.ANSWERED)
    if command is None or (command is Command.RESUME and expects_words):
        return _steer(run, said, said.text, limits)
    if said.late and command in (Command.RESUME, Command.WRAP_UP):
        return hold(run, Hold.DOWNTIME)
    obeyed = obey(run, command, said.at)
    return obeyed if obeyed.notices != run.notices else obeyed.telling(notices.Status())


def attach(run: Run, files: tuple[Attachment, ...], limits: Limits) -> Run:
    if len(run.attachments) + len(files) > limits.attachments:
        raise Refused(f"A run takes {limits.attachments} files at most. Please send them as a zip.")
    first = len(run.attachments) + 1
    new = (replace(file, number=number) for number, file in enumerate(files, first))
    return run._replace(attachments=(*run.attachments, *new))


def edit(run: Run, said: Said, limits: Limits) -> Run:
    """New text for the objective or a steer, which the planner hears as a steer."""
    if run.state not in LIVE and run.state is not State.STOPPED:
        return run
    check_length(said.text, limits)
    if said.message == run.message:
        text = f"(I edited the objective to what it says now. It used to read:)\n{run.objective}"
        run = run._replace(objective=said.text)
    elif command_in(said.text):
        return hear(run, said, limits)
    else:
        text = f"(I edited an earlier reply, and only this version holds:)\n{said.text}"
        run = withdraw(run, said.message)
    run = _steer(run, said, text, replace(limits, message_length=len(text)))
    return _defer(run) if run.state is State.STOPPED else run


def withdraw(run: Run, message: str) -> Run:
    """A steer was deleted, so it reaches no further prompt."""
    gone = (steer for steer in run.steers if steer.message == message)
    return run.with_steers(*(replace(s, text="", state=SteerState.IGNORED) for s in gone))


def obey(run: Run, command: Command, at: float) -> Run:
    """A command that changes nothing, or that a later one has overtaken, tells nobody."""
    match command:
        case Command.STOP if run.state not in LIVE and at == run.halted_at:
            return run  # the same stop again, which must not cut off the reply to a later steer
        case Command.STOP | Command.PAUSE if at >= run.resumed_at:
            run = run._replace(halted_at=max(at, run.halted_at))
            return stop(run) if command is Command.STOP else _pause(run)
        case Command.RESUME | Command.WRAP_UP if at > max(run.halted_at, run.resumed_at):
            run = run._replace(resumed_at=at)
            return _resume(run) if command is Command.RESUME else _wrap_up(run)
    return run


def stop_as_latest(run: Run, at: float) -> Run:
    """For a stop whose time is not known, or that no `resume` can have meant to undo."""
    return obey(run, Command.STOP, max(at, run.resumed_at))


def stop(run: Run) -> Run:
    run = run._replace(learning=0)
    if run.state not in LIVE and not (run.review or run.hold or run.to_hear):
        return run
    state = State.STOPPED if run.state in LIVE else run.state
    run = _defer(_void_requests(interrupt(run)))._replace(state=state, hold=None, wrapping=False)
    done = run.tasks_in(TaskState.DONE)
    return run.telling(notices.Stopped(titles(done), titles(run.open_tasks)))


def interrupt(run: Run) -> Run:
    """Take back every job. Tasks wait again, to go on from their last saved step."""
    running = run.tasks_in(TaskState.RUNNING)
    run = run.with_tasks(*(task._replace(state=TaskState.WAITING) for task in running))
    return run._replace(review=0)


def hold(run: Run, why: Hold, cause: str = "") -> Run:
    """Start nothing more until someone says so. Say it once, and again to anyone who steers."""
    if run.hold is why and not run.to_hear:
        return run
    run = _defer(run)._replace(hold=why, review=0, wrapping=False)
    return run.telling(notices.Held(why, cause))


def carry_on(run: Run) -> Run:
    deferred = (steer for steer in run.steers if steer.state is SteerState.DEFERRED)
    run = run.with_steers(*(replace(steer, state=SteerState.NEW) for steer in deferred))
    state = run.state if run.state is State.ANSWERED else State.WORKING
    return run._replace(state=state, hold=None, idle=0)


def _steer(run: Run, said: Said, text: str, limits: Limits) -> Run:
    check_length(text, limits)
    if len(run.steers) >= limits.steers:
        raise Refused(
            f"This run has had {limits.steers} replies, which is my limit. Please post what you "
            "need as a new objective: I will recall this one's results."
        )
    new = Steer(len(run.steers) + 1, said.message, said.author, text, said.at)
    run = run._replace(steers=(*run.steers, replace(new, question=run.question)))
    run = run._replace(news=run.news + 1, review=0, idle=0)
    if run.state is State.STOPPED and said.at <= run.halted_at:
        return run.with_steers(replace(run.steers[-1], state=SteerState.DEFERRED))
    if run.state in ENDED and said.at <= run.halted_at:
        return stop(run)
    if said.late:
        return _defer(run) if run.hold is Hold.DOWNTIME else hold(run, Hold.DOWNTIME)
    return run


def _void_requests(run: Run) -> Run:
    """An approval that has not been used is void too. A denial stands."""
    asked = (t for t in run.open_tasks if t.state is TaskState.ASKING or t.verdict == "approved")
    return run.with_tasks(*(t._replace(state=TaskState.WAITING, verdict="") for t in asked))


def _defer(run: Run) -> Run:
    return run.with_steers(*(replace(s, state=SteerState.DEFERRED) for s in run.unheard))


def _pause(run: Run) -> Run:
    if run.state is not State.WORKING:
        return run
    running = len(run.tasks_in(TaskState.RUNNING))
    return run._replace(state=State.PAUSED).telling(notices.Paused(running))


def _resume(run: Run) -> Run:
    if not (run.halted or run.state is State.FAILED) or run.state is State.DISMISSED:
        return run
    run = run._replace(
        task_grants=run.task_grants + (run.hold is Hold.TASK_CAP),
        spend_grants=run.spend_grants + (run.hold is Hold.SPEND_CAP),
    )
    run = carry_on(run).telling(notices.Resumed())
    unanswered = run.question and not run.unheard
    return run.telling(notices.Question(run.question)) if unanswered else run


def _wrap_up(run: Run) -> Run:
    over = run.state is State.DISMISSED or (run.state in ENDED and not run.hold)
    if over or (run.wrapping and run.active):
        return run
    run = carry_on(_void_requests(interrupt(run)))
    run = run._replace(state=State.WORKING, question="", wrapping=True)
    return run.telling(notices.Resumed(wrapping=True))
