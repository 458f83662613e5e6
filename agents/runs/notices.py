"""What a run tells people. Notices say what happened; each interface decides how it looks.

They wait in the outbox as JSON under their class's name, so a new field needs a default.
"""

from dataclasses import dataclass
from enum import StrEnum

from agents.plan import Outcome


class Hold(StrEnum):
    """Why a run cannot go on until someone tells it to."""

    TASK_CAP = "task cap"
    SPEND_CAP = "spend cap"
    DAILY_CAP = "daily cap"
    FAULT = "fault"
    DOWNTIME = "downtime"


@dataclass(frozen=True, slots=True)
class Opened:
    """The card goes here."""


@dataclass(frozen=True, slots=True)
class Dismissed:
    """The post was no objective, so the card goes away."""


@dataclass(frozen=True, slots=True)
class Result:
    key: str
    title: str
    text: str
    recalled: tuple[int, ...] = ()
    tools: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Shared:
    name: str
    path: str


@dataclass(frozen=True, slots=True)
class NotAttached:
    name: str
    cause: str


@dataclass(frozen=True, slots=True)
class Request:
    """A tool call waits for approval."""

    id: int
    title: str
    tool: str
    arguments: str
    reason: str
    grant: str


@dataclass(frozen=True, slots=True)
class Closed:
    """A request needs no verdict any more, though it was given none."""

    request: int


@dataclass(frozen=True, slots=True)
class Unsure:
    """A call that acts on the world was sent, and nobody knows what came of it."""

    title: str
    tool: str


@dataclass(frozen=True, slots=True)
class TaskFailed:
    title: str
    cause: str
    key: str = ""


@dataclass(frozen=True, slots=True)
class Steered:
    note: str
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    reordered: bool = False
    halted: bool = False  # the run is still paused, stopped or held


@dataclass(frozen=True, slots=True)
class Acknowledged:
    """These messages asked for nothing."""

    messages: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Question:
    text: str


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    outcome: Outcome
    recalled: tuple[int, ...] = ()
    number: int = 1  # a run that is reopened answers again


@dataclass(frozen=True, slots=True)
class NoAnswer:
    pass


@dataclass(frozen=True, slots=True)
class Stopped:
    done: tuple[str, ...]
    left: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Paused:
    running: int


@dataclass(frozen=True, slots=True)
class Resumed:
    wrapping: bool = False


@dataclass(frozen=True, slots=True)
class Held:
    hold: Hold
    cause: str = ""


@dataclass(frozen=True, slots=True)
class Delayed:
    cause: str


@dataclass(frozen=True, slots=True)
class Status:
    """The run as it stands when this is shown."""


Notice = (
    Opened
    | Dismissed
    | Result
    | Shared
    | NotAttached
    | Request
    | Closed
    | Unsure
    | TaskFailed
    | Steered
    | Acknowledged
    | Question
    | Answer
    | NoAnswer
    | Stopped
    | Paused
    | Resumed
    | Held
    | Delayed
    | Status
)

_ANSWER = " answer "  # no task's key starts with a space


def about(notice: Notice) -> str:
    """Names a result or an answer within its run, for people's votes on its messages."""
    if isinstance(notice, Answer):
        return answer_name(notice.number)
    return notice.key if isinstance(notice, Result) else ""


def answer_name(number: int) -> str:
    return f"{_ANSWER}{number}"


def is_answer(name: str) -> bool:
    return name.startswith(_ANSWER)
