"""What a run does next. Every transition ends here, and the run's jobs follow from its state."""

from dataclasses import dataclass, field
from typing import Literal

from agents.plan import TaskState
from agents.prioritization import ready
from agents.runs.lines import Line
from agents.runs.notices import Held, Hold, Unsure
from agents.runs.run import Limits, Run, State

GATHER_SECONDS = 0.05  # results that arrive together share a review
OVERDUE = -1.0  # the delay of a job that goes before all others


@dataclass(frozen=True, slots=True)
class Job:
    run_id: int
    kind: Literal["attach", "recall", "review", "task", "skills"]
    epoch: int
    key: str = ""
    delay: float = field(default=0, compare=False)

    @property
    def line(self) -> Line:
        if self.delay == OVERDUE or self.kind == "attach":  # a steer waits for the run's files
            return Line.NONE
        return Line.SPARE if self.delay or self.kind == "skills" else Line.JOBS

    @property
    def purpose(self) -> str:
        """What the ledger calls its model calls."""
        return f"{self.kind} {self.key}".strip()


def jobs(run: Run) -> list[Job]:
    """The jobs that should be under way. Any other job of this run is stale."""
    found = [Job(run.id, "task", t.epoch, t.key) for t in run.tasks_in(TaskState.RUNNING)]
    if run.review:
        delay = GATHER_SECONDS if found and not run.unheard else 0
        found.append(Job(run.id, "review", run.review, delay=OVERDUE if run.to_hear else delay))
    if (attachment := run.pending_attachment) and _is_wanted(run):
        found.append(Job(run.id, "attach", attachment.number))
    if _awaits_recall(run):
        found.append(Job(run.id, "recall", len(run.tasks)))
    if run.learning and not run.unread:
        found.append(Job(run.id, "skills", run.learning))
    return found


def advance(run: Run, limits: Limits, now: float) -> Run:
    """Start what can start, and hold the run if only its task cap is in the way."""
    run = _report_cut_calls(run)
    if run.learning and run.state is not State.ANSWERED:
        run = run._replace(learning=0)
    if not run.unread:
        if run.hold is Hold.TASK_CAP and not _only_new_tasks_are_ready(run):
            run = run._replace(hold=None)
        if run.active and not run.wrapping:
            run = _start_tasks(run, limits)
        if not run.review and not run.pending_attachment and _wants_review(run):
            run = run._replace(epoch=run.epoch + 1, review=run.epoch + 1)
        if run.active and not jobs(run) and ready(run.tasks):
            run = run._replace(hold=Hold.TASK_CAP).telling(Held(Hold.TASK_CAP))
    return _clock(run._replace(changed_at=now), now)


def _report_cut_calls(run: Run) -> Run:
    for task in run.tasks:
        if task.calling and task.state is not TaskState.RUNNING:
            run = run.with_tasks(task._replace(calling="")).telling(
                Unsure(task.title, task.calling)
            )
    return run


def _only_new_tasks_are_ready(run: Run) -> bool:
    """One that has begun, and comes back from an approval, is within the cap already."""
    tasks = ready(run.tasks)
    return bool(tasks) and not any(task.epoch for task in tasks)


def _is_wanted(run: Run) -> bool:
    return not run.unread and (run.active or run.to_hear)


def _awaits_recall(run: Run) -> bool:
    if run.unread or not run.active:
        return False
    return run.recalled is None or any(task.recalled is None for task in run.open_tasks)


def _start_tasks(run: Run, limits: Limits) -> Run:
    free = limits.parallel_tasks - len(run.tasks_in(TaskState.RUNNING))
    allowed = run.task_allowance(limits) * run.task_grants - sum(
        task.epoch > 0 for task in run.tasks
    )
    for task in ready(run.tasks):
        if free <= 0:
            break
        if not task.epoch and allowed <= 0:
            continue
        free -= 1  # even one that awaits recall keeps its place from those ranked below it
        allowed -= not task.epoch
        if task.recalled is not None:
            run = run._replace(epoch=run.epoch + 1, idle=0)
            run = run.with_tasks(task._replace(state=TaskState.RUNNING, epoch=run.epoch))
    return run


def _wants_review(run: Run) -> bool:
    if run.to_hear:
        return True
    if not run.active or run.recalled is None:
        return False
    return run.reviewed < run.news or run.wrapping or not run.under_way


def _clock(run: Run, now: float) -> Run:
    """Count only the time spent working, and not that spent waiting for people."""
    kinds = {job.kind for job in jobs(run)}
    busy, timed = bool(kinds), kinds != {"skills"}
    if (busy, timed) == (run.busy_since is not None, run.timed):
        return run
    since = now if busy else None
    return run._replace(busy_since=since, timed=timed, busy_seconds=run.seconds(now))
