"""The words for a run and its notices, the same in Slack and in the terminal."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, assert_never

from agents.model.budget import Caps
from agents.plan import Task, TaskState
from agents.runs import notices
from agents.runs.notices import Hold
from agents.runs.run import Limits, Run, State
from agents.runs.steering import Command


class Button(NamedTuple):
    label: str
    action: str
    value: str = ""


_STOP, _WRAP_UP = Button("Stop", Command.STOP), Button("Wrap up", Command.WRAP_UP)
_CONTINUE, _RESUME = Button("Continue", Command.RESUME), Button("Resume", Command.RESUME)
_MARKS = {
    TaskState.WAITING: "○",
    TaskState.RUNNING: "▸",
    TaskState.ASKING: "?",
    TaskState.DONE: "✓",
    TaskState.FAILED: "✗",
    TaskState.DROPPED: "−",
    TaskState.REPLACED: "−",
}
_ANSWER_TITLES = {"achieved": "Answer", "partial": "Answer, in part", "failed": "Not achieved"}
LONG_SECONDS = 120  # of work, after which a run's owner has probably turned to something else
_FOR_THE_OWNER = notices.Answer, notices.NoAnswer, notices.Question, notices.Held, notices.Request
_OR_WRAP_UP = "or `wrap up` for an answer from what is done"


@dataclass(frozen=True, slots=True)
class Words:
    title: str = ""  # plain text, like `lines` and `footer`
    body: str = ""  # Markdown
    lines: tuple[str, ...] = ()
    footer: str = ""
    recalled: tuple[int, ...] = ()
    buttons: tuple[Button, ...] = ()


@dataclass(frozen=True, slots=True)
class Wording:
    caps: Caps
    limits: Limits

    def card(self, run: Run, now: float) -> Words:
        counted = [t for t in run.tasks if t.state not in (TaskState.DROPPED, TaskState.REPLACED)]
        done = f"{len(run.tasks_in(TaskState.DONE))} of {len(counted)} done" if counted else ""
        cap = self.amount(self.caps.allowance(run.spend_cap) * run.spend_grants)
        spend = f"{self._spent(run).removesuffix(' tokens')} of {cap}"
        title = _joined(_state(run), done, spend, duration(run.seconds(now)))
        numbers = {task.key: task.number for task in run.tasks}
        lines = tuple(_line(task, numbers) for task in run.tasks)
        return Words(title, lines=lines, buttons=_buttons(run))

    def notice(self, notice: notices.Notice, run: Run, now: float) -> Words:
        match notice:
            case notices.Opened() | notices.Status():
                return self.card(run, now)
            case notices.Result(_, title, text, recalled, tools):
                used = ", ".join(name if n == 1 else f"{name} ×{n}" for name, n in tools)
                return Words(
                    f"✓ {title}", text, footer=used and f"Tools: {used}", recalled=recalled
                )
            case notices.Shared(name):  # shown only in place of the file
                return Words(
                    f"I could not upload {name}", footer="Reply if I should post its text."
                )
            case notices.NotAttached(name, cause):
                return Words(f"I could not fetch {name}", lines=(cause,))
            case notices.Request():
                return _request(notice)
            case notices.Unsure(title, tool):
                advice = "It may have taken effect, so please check. I have not made it again."
                unknown = f"A call to {tool} for “{title}” was sent, and its outcome is unknown."
                return Words("Outcome unknown", lines=(unknown, advice))
            case notices.TaskFailed(title, cause):
                return Words(f"✗ {title}", lines=(cause, "The planner will decide how to go on."))
            case notices.Steered():
                return _steered(notice)
            case notices.Question(text):
                return Words("Question", text, footer="Reply to go on.")
            case notices.Answer(text, outcome, recalled):
                done = len(run.tasks_in(TaskState.DONE))
                tasks = count(done, "task") if done else ""
                footer = _joined(tasks, self._spent(run), duration(run.seconds(now)))
                return Words(_ANSWER_TITLES[outcome], text, footer=footer, recalled=recalled)
            case notices.NoAnswer():
                return Words(
                    "No answer",
                    "The planner had no more tasks and would not give an answer. Reply with more "
                    "detail, or with `resume` to try again.",
                )
            case notices.Stopped(done_titles, left):
                lines = (*(f"✓ {t}" for t in done_titles), *(f"○ {t}" for t in left))
                title = _joined("Stopped", f"{len(done_titles)} done", f"{len(left)} left")
                return Words(title, lines=lines, footer="Reply “resume” to go on.")
            case notices.Paused(running):
                rest = f"{count(running, 'running task')} will finish. " if running else ""
                return Words("Paused", f"{rest}Nothing more starts until you reply `resume`.")
            case notices.Resumed(wrapping):
                return Words("Wrapping up" if wrapping else "Resumed")
            case notices.Held():
                return self._held(notice, run)
            case notices.Delayed(cause):
                return Words("Delayed", lines=(cause, "I will keep trying for ten minutes."))
            case notices.Acknowledged() | notices.Dismissed() | notices.Closed():
                return Words("Noted")
            case _:
                assert_never(notice)

    def _held(self, notice: notices.Held, run: Run) -> Words:
        buttons = _hold_buttons(notice.hold)
        match notice.hold:
            case Hold.TASK_CAP:
                more = count(run.task_allowance(self.limits), "more task")
                title, body = (
                    "Paused at the task cap",
                    f"Reply `continue` for {more}, {_OR_WRAP_UP}.",
                )
            case Hold.SPEND_CAP:
                title = "Paused at the spending cap"
                more = self.amount(self.caps.allowance(run.spend_cap))
                body = (
                    f"This run has used {self._spent(run)}, and its next step could pass its cap. "
                    f"Reply `continue` for another {more}, {_OR_WRAP_UP}."
                )
            case Hold.DAILY_CAP:
                setting = "TASKTHREAD_DAILY_USD" if self.caps.price else "TASKTHREAD_DAILY_TOKENS"
                title = "Paused at the daily cap"
                body = (
                    f"The next step could pass today's cap of {self.amount(self.caps.day)} for "
                    f"all runs (`{setting}`). Reply `continue` after midnight UTC, {_OR_WRAP_UP}."
                )
            case Hold.FAULT:
                footer = "Nothing is lost. Reply “resume” to try again."
                return Words("Paused", lines=(notice.cause,), footer=footer, buttons=buttons)
            case Hold.DOWNTIME:
                title = "Still wanted?"
                body = (
                    "I was offline for over an hour. Reply `continue` if I should go on with this."
                )
        return Words(title, body, buttons=buttons)

    def _spent(self, run: Run) -> str:
        return self.amount(self.caps.spent(run.micros, run.tokens))

    def amount(self, amount: int) -> str:
        if self.caps.price is None:
            return f"{amount:,} tokens"
        return f"${amount / 1e6:,.3f}" if 0 < amount < 9_500 else f"${amount / 1e6:,.2f}"


def calls_owner(notice: notices.Notice, run: Run, now: float) -> bool:
    return isinstance(notice, _FOR_THE_OWNER) and run.seconds(now) > LONG_SECONDS


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _state(run: Run) -> str:
    if run.hold:
        return "Paused" if run.hold in (Hold.FAULT, Hold.DOWNTIME) else f"Paused at the {run.hold}"
    if run.state is not State.WORKING:
        return "Ended without an answer" if run.state is State.FAILED else run.state.capitalize()
    if run.question:
        return "Waiting for a reply"
    if run.tasks_in(TaskState.ASKING) and not run.busy_since:
        return "Waiting for approval"
    return "Wrapping up" if run.wrapping else "Working" if run.tasks else "Planning"


def _line(task: Task, numbers: dict[str, int]) -> str:
    remark = ""
    if task.state is TaskState.WAITING and task.needs:
        remark = f" (needs {_listed(numbers[need] for need in task.needs)})"
    elif task.state is TaskState.RUNNING and task.doing:
        remark = f" · {task.doing}"
    elif task.state in (TaskState.DROPPED, TaskState.REPLACED, TaskState.ASKING):
        remark = f" ({task.state})"
    return f"{_MARKS[task.state]} {task.number}. {task.title}{remark}"


def _listed(numbers: Iterable[int]) -> str:
    found = sorted(numbers)
    return ", ".join(map(str, found)) if len(found) <= 8 else f"{len(found)} others"


def _buttons(run: Run) -> tuple[Button, ...]:
    if run.hold:
        return (*_hold_buttons(run.hold), _STOP)
    match run.state:
        case State.WORKING:
            return Button("Pause", Command.PAUSE), _STOP
        case State.PAUSED:
            return _RESUME, _STOP
        case State.STOPPED:
            return (_RESUME,)
    return ()


def _hold_buttons(hold: Hold) -> tuple[Button, ...]:
    return {Hold.FAULT: (_RESUME,), Hold.DOWNTIME: (_CONTINUE,)}.get(hold, (_CONTINUE, _WRAP_UP))


def _request(request: notices.Request) -> Words:
    covers = (
        f"Approving also allows {request.grant} for the rest of this run." if request.grant else ""
    )
    id = str(request.id)
    return Words(
        f"Approval needed: {request.tool}, for “{request.title}”",
        f"```json\n{request.arguments}\n```",
        footer=f"{request.reason} {covers}",
        buttons=(Button("Approve", "approved", id), Button("Deny", "denied", id)),
    )


def _steered(notice: notices.Steered) -> Words:
    lines = (*(f"− {t} (cancelled)" for t in notice.dropped), *(f"+ {t}" for t in notice.added))
    title = "Plan changed" if lines else "Plan reordered" if notice.reordered else ""
    body = notice.note or ("" if title else "Noted. The plan stands, and its tasks will see this.")
    footer = "The run is still on hold. Reply “resume” to go on." if notice.halted else ""
    return Words(title, body, lines, footer)
