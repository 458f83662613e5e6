"""Transitions that jobs cause. The engine applies one only while its job's epoch holds."""

from collections.abc import Mapping
from dataclasses import replace

from agents.plan import LOST, OPEN, PlanUpdate, Task, TaskState, keys_in, titles
from agents.prioritization import revise
from agents.runs import notices, steering
from agents.runs.advance import Job
from agents.runs.notices import Hold
from agents.runs.run import ENDED, Run, State, SteerState

PLANNER = ""  # stands beside the tasks' keys, none of which is empty


def recalled(run: Run, memories: Mapping[str, tuple[int, ...]]) -> Run:
    tasks = (t._replace(recalled=memories[t.key]) for t in run.tasks if t.key in memories)
    return run.with_tasks(*tasks)._replace(recalled=memories.get(PLANNER, run.recalled))


def finished(run: Run, key: str, result: str, tools: tuple[tuple[str, int], ...] = ()) -> Run:
    task = run.task(key)._replace(state=TaskState.DONE, result=result)
    return _reported(run, task, notices.Result(key, task.title, result, task.recalled or (), tools))


def failed(run: Run, key: str, cause: str) -> Run:
    task = run.task(key)._replace(state=TaskState.FAILED, result=cause)
    return _reported(run, task, notices.TaskFailed(task.title, cause, key))


def learned(run: Run) -> Run:
    return run._replace(learning=0, studied=run.steps)


def given_back(run: Run, job: Job) -> Run:
    """The job cannot go on, through no fault of its own, so another will take up its work."""
    if job.kind == "task":
        return run.with_tasks(run.task(job.key)._replace(state=TaskState.WAITING))
    return run._replace(review=0) if job.kind == "review" else run


def held(run: Run, job: Job, why: Hold, cause: str = "") -> Run:
    return steering.hold(given_back(run, job), why, cause)


def delayed(run: Run, cause: str) -> Run:
    return run if run.delayed else run._replace(delayed=True).telling(notices.Delayed(cause))


def restarted(run: Run, alive_at: float) -> Run:
    """The process that held this run's jobs was last known to live at `alive_at`."""
    run = run._replace(busy_since=None, busy_seconds=run.seconds(alive_at), unread=True)
    return steering.interrupt(run)


def caught_up(run: Run, *, late: bool) -> Run:
    """Whatever the run missed has been read."""
    if not run.unread:
        return run
    run = run._replace(unread=False)
    would_act = run.active or run.to_hear
    return steering.hold(run, Hold.DOWNTIME) if late and would_act else run


def reviewed(run: Run, seen: Run, update: PlanUpdate) -> Run:
    """Commit the update that the planner wrote while it looked at `seen`."""
    run = run._replace(review=0, reviewed=seen.news, delayed=False)
    if _asks_nothing(run, seen, update):
        return _ignored(run, seen)
    current = run.news == seen.news
    answer = update.answer if current else None
    if seen.must_answer and not answer:
        if current:
            return _end(_heard(run, seen, ""), State.FAILED).telling(notices.NoAnswer())
        return run
    if update.answer and not answer and seen.unheard:
        return run  # the reply to the steer was that answer, so the steer is still to be heard
    before = run
    if not answer:
        lost = keys_in(seen.tasks, LOST)
        steered = any(steer.state is not SteerState.IGNORED for steer in seen.steers)
        revision = revise(run.tasks, update, steered=steered, lost=lost)
        run = run._replace(tasks=revision.plan, refused=revision.refused)
    if seen.unheard:
        run = _steered(_heard(run, seen, update.note), before, update, answer)
    if answer:
        return _answered(run, answer, update)
    if update.question:
        return run._replace(question=update.question).telling(notices.Question(update.question))
    if run.active and current and not run.under_way:
        return run._replace(idle=run.idle + 1)
    return run


def _reported(run: Run, task: Task, notice: notices.Notice) -> Run:
    run = run.with_tasks(task)._replace(news=run.news + 1, delayed=False).telling(notice)
    last = not run.under_way
    # The last result replaces a stale review, unless that one is about to reply to a person.
    return run._replace(review=0) if last and not run.unheard else run


def _asks_nothing(run: Run, seen: Run, update: PlanUpdate) -> bool:
    if update.add or update.drop or update.question or update.resume or run.wrapping:
        return False
    if not seen.unheard:
        return update.ignore and not (run.addressed or run.tasks or run.steers or run.idle)
    if run.state in ENDED and not update.note and update.answer in (None, "", run.answer):
        return True
    return update.ignore and not (update.answer and run.active)


def _ignored(run: Run, seen: Run) -> Run:
    if not seen.unheard:
        run = run._replace(state=State.DISMISSED, objective="", background="", hold=None)
        return run.telling(notices.Dismissed())
    numbers = {steer.number for steer in seen.unheard}
    steers = [steer for steer in run.unheard if steer.number in numbers]
    run = run.with_steers(*(replace(steer, state=SteerState.IGNORED) for steer in steers))
    if seen.news - seen.reviewed > len(numbers):  # the chatter hid other news, which still counts
        run = run._replace(reviewed=seen.reviewed)
    return run.telling(notices.Acknowledged(tuple(steer.message for steer in seen.unheard)))


def _heard(run: Run, seen: Run, note: str) -> Run:
    numbers = {steer.number for steer in seen.unheard}
    steers = [replace(s, state=SteerState.HEARD) for s in run.unheard if s.number in numbers]
    return run.with_steers(*steers[:-1], *(replace(s, note=note) for s in steers[-1:]))


def _steered(run: Run, before: Run, update: PlanUpdate, answer: str | None) -> Run:
    """Reply to the steers with what they changed, and restart the run if they ask for that."""
    added = run.tasks[len(before.tasks) :]
    changes = zip(before.tasks, run.tasks, strict=False)
    dropped = [new for old, new in changes if old.state is not new.state]
    reordered = _waiting(before) != _waiting(run)
    # Only a person, and never the model, grants more than a cap allows.
    asked_to_resume = update.resume and run.hold not in (Hold.TASK_CAP, Hold.SPEND_CAP)
    asked_at = max((steer.at for steer in before.unheard), default=0)
    can_resume = (run.halted or run.state is State.FAILED) and asked_at > run.halted_at
    # Even tasks that were all refused reopen the run: the planner must hear that, and answer.
    reopened = run.state in ENDED and bool(update.add or update.question)
    run = run._replace(question="")
    if reopened or (asked_to_resume and can_resume):
        resumed_at = max(asked_at, run.resumed_at)  # an earlier stop may come a second time
        run = steering.carry_on(run)._replace(state=State.WORKING, resumed_at=resumed_at)
    elif run.state in ENDED:
        run = run._replace(hold=None)
    if answer or (update.question and not (added or dropped or update.note)):
        return run
    notice = notices.Steered(update.note, titles(added), titles(dropped), reordered, run.halted)
    return run.telling(notice)


def _waiting(run: Run) -> list[str]:
    return [task.key for task in sorted(run.tasks_in(TaskState.WAITING), key=lambda t: t.rank)]


def _answered(run: Run, answer: str, update: PlanUpdate) -> Run:
    outcome = update.outcome or ("partial" if run.wrapping else "achieved")
    run = _end(run, State.ANSWERED)._replace(answer=answer, outcome=outcome)
    run = run._replace(answers=run.answers + 1, learning=0)
    if outcome == "achieved" and run.steps > run.studied:
        run = run._replace(epoch=run.epoch + 1, learning=run.epoch + 1)
    return run.telling(notices.Answer(answer, outcome, run.recalled or (), run.answers))


def _end(run: Run, state: State) -> Run:
    left = (t._replace(state=TaskState.DROPPED) for t in run.tasks if t.state in OPEN)
    run = run.with_tasks(*left)._replace(state=state, hold=None, question="")
    return run._replace(wrapping=False, idle=0, refused=())
