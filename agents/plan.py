"""A plan is a run's tasks, in the order of their creation. The planner edits it by updates."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, model_validator

Outcome = Literal["achieved", "partial", "failed"]
Verdict = Literal["", "approved", "denied"]


class TaskState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    ASKING = "awaiting approval"
    DONE = "done"
    FAILED = "failed"
    DROPPED = "dropped"
    REPLACED = "replaced"  # was done, until a steer made its result obsolete


OPEN = frozenset({TaskState.WAITING, TaskState.RUNNING, TaskState.ASKING})
LOST = frozenset({TaskState.FAILED, TaskState.DROPPED})


class Task(NamedTuple):
    key: str
    number: int
    title: str
    detail: str = ""
    needs: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()  # lost needs that the planner has let it do without
    rank: int = 0
    state: TaskState = TaskState.WAITING
    epoch: int = 0  # of the job that last took it; 0 if it has never started
    result: str = ""  # or why it failed
    recalled: tuple[int, ...] | None = None  # memories; None until recall has been done

    steps: int = 0  # saved so far
    # The rest is about the tool call that it has come to.
    doing: str = ""
    grant: str = ""  # what approving it would also cover
    verdict: Verdict = ""
    attempted: bool = False  # it must be made at most once, and may have been
    calling: str = ""  # its tool, until its outcome is known or has been reported as unknown


Plan = tuple[Task, ...]


class Written(BaseModel):
    """Written by a model, which may not be held to the schema."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return data


class NewTask(Written):
    key: str = ""
    title: str
    detail: str = ""
    needs: tuple[str, ...] = ()
    replaces: str | None = None


class PlanUpdate(Written):
    ignore: bool = False
    resume: bool = False
    note: str = ""
    add: tuple[NewTask, ...] = ()
    drop: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    question: str | None = None
    answer: str | None = None
    outcome: Outcome | None = None


def keys_in(plan: Plan, states: frozenset[TaskState]) -> frozenset[str]:
    return frozenset(task.key for task in plan if task.state in states)


def titles(tasks: Iterable[Task]) -> tuple[str, ...]:
    return tuple(task.title for task in tasks)
