"""A run: everything that is known about one objective. Transitions map a run to a run."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from agents.plan import OPEN, Plan, Task, TaskState
from agents.prioritization import ready
from agents.runs.notices import Hold, Notice


class State(StrEnum):
    WORKING = "working"
    PAUSED = "paused"
    STOPPED = "stopped"
    ANSWERED = "answered"
    FAILED = "failed"  # ended without an answer
    DISMISSED = "dismissed"  # was no objective


LIVE = frozenset({State.WORKING, State.PAUSED})
ENDED = frozenset({State.ANSWERED, State.FAILED})


class SteerState(StrEnum):
    NEW = "new"
    DEFERRED = "deferred"  # the planner hears it when the run next has reason to call it
    HEARD = "heard"
    IGNORED = "ignored"


UNHEARD = frozenset({SteerState.NEW, SteerState.DEFERRED})


@dataclass(frozen=True, slots=True)
class Steer:
    number: int
    message: str
    author: str
    text: str
    at: float
    state: SteerState = SteerState.NEW
    question: str = ""  # the planner's question that was open when it came
    note: str = ""  # the planner's reply


class AttachmentState(StrEnum):
    PENDING = "pending"
    STORED = "stored"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Attachment:
    number: int
    name: str
    source: str  # where the interface gets it from
    size: int
    state: AttachmentState = AttachmentState.PENDING


@dataclass(frozen=True, slots=True)
class Limits:
    parallel_tasks: int = 8
    max_tasks: int = 25
    runs_per_person: int = 200
    steers: int = 200
    attachments: int = 100
    message_length: int = 40_000


class Refused(Exception):
    """Input past a limit. The message is for the person who sent it."""


class Run(NamedTuple):
    """No dataclass, since each transition copies it several times, at a tenth of the cost."""

    id: int
    channel: str
    thread: str
    message: str  # the objective's
    owner: str
    objective: str
    created_at: float
    addressed: bool = True  # meant for the bot beyond doubt, so never dismissed
    background: str = ""  # the thread before the objective

    state: State = State.WORKING
    hold: Hold | None = None
    question: str = ""  # while set, no task starts
    answer: str = ""
    outcome: str = ""  # of the answer
    unread: bool = False  # messages may have been missed: nothing starts until they are read
    wrapping: bool = False
    delayed: bool = False  # people have been told that the model is slow to come back
    task_grants: int = 1  # allowances of tasks and of spend; Continue adds one
    spend_grants: int = 1
    task_cap: int | None = None  # the channel's own, when the run began
    spend_cap: int | None = None

    epoch: int = 0  # the last one handed to a job
    review: int = 0  # the epoch of the review under way, or 0
    answers: int = 0  # how many it has given
    learning: int = 0  # the epoch of the job that draws skills, or 0
    studied: int = 0  # how many steps its tasks had when skills were last drawn
    news: int = 1  # counts what the planner must see: the objective, results and steers
    reviewed: int = 0  # how much of the news it has seen
    idle: int = 0  # reviews in a row that left nothing to do
    refused: tuple[str, ...] = ()
    recalled: tuple[int, ...] | None = None
    grants: tuple[str, ...] = ()  # what people have approved for the rest of the run
    shared: tuple[str, ...] = ()  # the paths of the copies that people were given

    # When people last halted and resumed it, by the interface's clock: events come out of order.
    halted_at: float = 0
    resumed_at: float = 0
    busy_since: float | None = None  # set while it has jobs
    timed: bool = True  # false while its only job is one that nobody waits for
    busy_seconds: float = 0
    changed_at: float = 0

    # Written by the budget and the outbox, never by a transition.
    micros: int = 0
    tokens: int = 0
    card: str = ""
    version: int = 0

    # Written by memory. The first two spare most runs a query.
    equipped: bool = False  # its channel may have skills, saved tools or notes
    judged: bool = False  # people have voted on its posts
    forgotten: bool = False  # it adds nothing more to memory

    tasks: Plan = ()
    steers: tuple[Steer, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    notices: tuple[Notice, ...] = ()  # on their way to the outbox

    @property
    def active(self) -> bool:
        """Whether it goes on by itself."""
        return self.state is State.WORKING and not (self.hold or self.question)

    @property
    def halted(self) -> bool:
        return self.state in (State.PAUSED, State.STOPPED) or self.hold is not None

    @property
    def open_tasks(self) -> Plan:
        return tuple(task for task in self.tasks if task.state in OPEN)

    @property
    def unheard(self) -> tuple[Steer, ...]:
        return tuple(steer for steer in self.steers if steer.state in UNHEARD)

    @property
    def under_way(self) -> bool:
        """Whether more results can come without a change of plan."""
        started = (TaskState.RUNNING, TaskState.ASKING)
        return any(task.state in started for task in self.tasks) or bool(ready(self.tasks))

    @property
    def steps(self) -> int:
        return sum(task.steps for task in self.tasks)

    @property
    def pending_attachment(self) -> Attachment | None:
        return next((a for a in self.attachments if a.state is AttachmentState.PENDING), None)

    @property
    def to_hear(self) -> bool:
        """Whether a steer calls for a review now."""
        return any(steer.state is SteerState.NEW for steer in self.steers)

    @property
    def must_answer(self) -> bool:
        """Tasks that wait on a lost need get one more review to free them."""
        return self.wrapping or self.idle >= (2 if self.open_tasks else 1)

    def task_allowance(self, limits: Limits) -> int:
        return min(self.task_cap or limits.max_tasks, limits.max_tasks)

    def tasks_in(self, state: TaskState) -> Plan:
        return tuple(task for task in self.tasks if task.state is state)

    def task(self, key: str) -> Task:
        return next(task for task in self.tasks if task.key == key)

    def seconds(self, now: float) -> float:
        since = self.busy_since if self.timed else None
        return self.busy_seconds + (max(0, now - since) if since else 0)

    def with_tasks(self, *changed: Task) -> "Run":
        by_key = {task.key: task for task in changed}
        return self._replace(tasks=tuple(by_key.get(task.key, task) for task in self.tasks))

    def with_steers(self, *changed: Steer) -> "Run":
        by_number = {steer.number: steer for steer in changed}
        return self._replace(steers=tuple(by_number.get(s.number, s) for s in self.steers))

    def telling(self, notice: Notice) -> "Run":
        return self._replace(notices=(*self.notices, notice))
