"""A schedule, and its transitions. Each maps a schedule to a schedule."""

from dataclasses import dataclass, replace
from enum import StrEnum

from agents.runs.notices import Hold
from agents.runs.run import LIVE, Run, State
from agents.schedules.timing import Timing

MOST_FAILURES = 3  # in a row


class Standing(StrEnum):
    DRAFT = "draft"  # not yet confirmed
    ACTIVE = "active"
    FAILING = "failing"  # paused by us, and nobody has been told yet
    PAUSED = "paused"
    DELETED = "deleted"  # kept only until it is known whether its last post was made


UNLISTED = Standing.DRAFT, Standing.DELETED


@dataclass(frozen=True, slots=True)
class Schedule:
    id: int
    channel: str
    owner: str
    objective: str
    cron: str
    zone: str
    created_at: float
    state: str = Standing.DRAFT
    next_at: float = 0
    posting_since: float | None = None  # its next message may have been posted since then
    last_run: int | None = None
    answered_run: int | None = None  # the latest before that with an answer
    judged: bool = True  # whether `failures` takes the last run into account
    failures: int = 0
    cause: str = ""  # of the last failure, in our own words

    @property
    def timing(self) -> Timing:
        return Timing(self.cron, self.zone)


def activated(schedule: Schedule, now: float) -> Schedule:
    """What fell due meanwhile is not made up for."""
    if schedule.state in (Standing.ACTIVE, Standing.DELETED):
        return schedule
    if not (schedule.state == Standing.PAUSED and schedule.posting_since):
        schedule = moved_on(schedule, now)  # but a post in doubt is looked up by its `next_at`
    return replace(schedule, state=Standing.ACTIVE, failures=0, cause="")


def paused(schedule: Schedule) -> Schedule:
    if schedule.state != Standing.ACTIVE:
        return schedule
    return replace(schedule, state=Standing.PAUSED, cause="")


def deleted(schedule: Schedule) -> Schedule:
    return replace(schedule, state=Standing.DELETED)


def is_due(schedule: Schedule, now: float) -> bool:
    return schedule.state == Standing.ACTIVE and schedule.next_at <= now


def settled(schedule: Schedule) -> Schedule:
    """Its post in doubt turned out not to have been made."""
    return replace(schedule, posting_since=None)


def moved_on(schedule: Schedule, now: float) -> Schedule:
    """However many firings were due by now, they count as one."""
    return replace(schedule, next_at=schedule.timing.next(now), posting_since=None)


def fired(schedule: Schedule, run_id: int | None, answered: Run | None, at: float) -> Schedule:
    if answered and answered.id == schedule.last_run and answered.outcome != "failed":
        schedule = replace(schedule, failures=0)  # it may have been resumed after a fault
    before = answered.id if answered else None
    return replace(moved_on(schedule, at), last_run=run_id, answered_run=before, judged=False)


def failed(schedule: Schedule, cause: str) -> Schedule:
    if schedule.state != Standing.ACTIVE:
        return schedule
    schedule = replace(schedule, failures=schedule.failures + 1, cause=cause)
    if schedule.failures < MOST_FAILURES:
        return schedule
    return halted(schedule, f"{MOST_FAILURES} firings in a row failed. The last time, {cause}")


def halted(schedule: Schedule, cause: str) -> Schedule:
    if schedule.state != Standing.ACTIVE:
        return schedule
    return replace(schedule, state=Standing.FAILING, cause=cause, posting_since=None)


def told(schedule: Schedule) -> Schedule:
    if schedule.state != Standing.FAILING:
        return schedule
    return replace(schedule, state=Standing.PAUSED, posting_since=None)


def judged(schedule: Schedule, run: Run) -> Schedule:
    """Take in how the last run came to rest. One that a person stopped counts neither way."""
    schedule = replace(schedule, judged=True)
    if run.hold is Hold.FAULT:
        return failed(schedule, "the run met a fault")
    if run.hold is Hold.DAILY_CAP:
        return failed(schedule, "the daily cap was reached")
    if run.state is State.FAILED:
        return failed(schedule, "the run ended without an answer")
    if run.state is not State.ANSWERED:
        return schedule
    if run.outcome == "failed":
        return failed(schedule, "the objective was not achieved")
    return replace(schedule, failures=0, cause="")


def is_stranded(run: Run) -> bool:
    """Held by circumstances and not for a decision, so the next firing takes its place."""
    return run.state is State.WORKING and run.hold in (Hold.FAULT, Hold.DAILY_CAP, Hold.DOWNTIME)


def is_in_the_way(run: Run) -> bool:
    return run.state in LIVE and not is_stranded(run)


def skipped(schedule: Schedule, live: Run, now: float) -> Schedule:
    """A run that nobody attends to would otherwise silence its schedule for good."""
    schedule = moved_on(schedule, now)
    if live.busy_since is not None or live.unread:
        return schedule
    return failed(schedule, "an earlier firing was still waiting for a person")


def background(schedule: Schedule, answered: Run | None) -> str:
    if answered is None:
        return ""
    when = schedule.timing.local(answered.created_at)
    return f"This objective recurs. When it ran on {when}, the answer was:\n\n{answered.answer}"
