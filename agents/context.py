"""BabyAGI's context agent: what a run leaves in its channel's memory, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from agents.memory import entries, feedback, forgetting, keeping
from agents.memory.entries import FINDINGS, Draft, Kind, Recollection
from agents.memory.memory import Memory
from agents.plan import TaskState
from agents.runs import notices
from agents.runs.advance import Job
from agents.runs.outcomes import PLANNER
from agents.runs.run import Run, SteerState
from agents.tools.saved import tools as saved


@dataclass(frozen=True, slots=True)
class Known:
    """What a prompt may use from the channel's memory."""

    recalled: Sequence[Recollection] = ()  # other runs' results and answers
    skills: Sequence[Recollection] = ()
    tools: Sequence[Recollection] = ()  # all that are saved, the most relevant first
    notes: Sequence[Recollection] = ()  # oldest first
    recent: Sequence[Recollection] = ()  # the last answers, newest first


def remember(connection: Connection, run: Run, now: float) -> None:
    """Keep the run's new results and answer, and mark how the skills that it was offered fared."""
    for notice in run.notices:
        match notice:
            case notices.Result(key, title, text):
                keeping.keep(connection, run, Draft(Kind.RESULT, title, text, key), now)
            case notices.Answer():
                _remember_answer(connection, run, notice, now)
        if run.equipped:
            feedback.strike(connection, *_skills_tried(run, notice))


def _remember_answer(connection: Connection, run: Run, answer: notices.Answer, now: float) -> None:
    outdated = [task.key for task in run.tasks_in(TaskState.REPLACED)]
    if run.answers > 1:
        outdated.append(notices.answer_name(run.answers - 1))
    if outdated:
        forgetting.forget_sources(connection, run, outdated)
    if answer.outcome != "failed":
        asked = (steer.at for steer in run.steers if steer.state is not SteerState.IGNORED)
        results = [task.key for task in run.tasks_in(TaskState.DONE)]
        detail = {"steered_at": max(asked, default=0), "results": results}
        draft = Draft(Kind.ANSWER, run.objective, answer.text, notices.about(answer), detail)
        keeping.keep(connection, run, draft, now)


def _skills_tried(run: Run, notice: notices.Notice) -> tuple[set[int], int]:
    """A task that gave a result has failed too, if its run then fails. Each failure counts once."""

    def offered(state: TaskState) -> set[int]:
        return {id for task in run.tasks_in(state) for id in task.recalled or ()}

    match notice:
        case notices.TaskFailed(key=key):
            return set(run.task(key).recalled or ()), 1
        case notices.Answer(outcome="failed", number=1) | notices.NoAnswer():
            return offered(TaskState.DONE) - offered(TaskState.FAILED), 1
        case notices.Answer(outcome="achieved", number=1):
            return offered(TaskState.DONE) - offered(TaskState.FAILED), -1
    return set(), 0


async def recall(memory: Memory, run: Run) -> dict[str, tuple[int, ...]]:
    """Memories for the planner and for each task, of those that have not had their turn."""
    queries = {t.key: f"{t.title}\n{t.detail}" for t in run.open_tasks if t.recalled is None}
    if run.recalled is None:
        queries[PLANNER] = run.objective
    found = await memory.recall(run.channel, list(queries.values()), run.id)
    return dict(zip(queries, found, strict=True))


def look_up(connection: Connection, ids: Sequence[int] | None) -> list[Recollection]:
    """The results and answers among these."""
    return [entry for entry in entries.by_id(connection, ids) if entry.kind in FINDINGS]


def known_to(connection: Connection, run: Run, job: Job) -> Known:
    match job.kind:
        case "task":
            return _known(connection, run, run.task(job.key).recalled)
        case "review":
            recent = entries.recent_answers(connection, run.channel, run.id)
            return replace(_known(connection, run, run.recalled), recent=recent)
    return Known()


def _known(connection: Connection, run: Run, ids: Sequence[int] | None) -> Known:
    """Text always comes from SQL, so that what was forgotten stays so."""
    recalled = entries.by_id(connection, ids)
    standing = []
    if run.equipped or ids is None:  # a steer can come before recall has looked
        standing = entries.latest(connection, run.channel, [Kind.TOOL, Kind.NOTE])
    tools = saved.usable([entry for entry in standing if entry.kind == Kind.TOOL])
    return Known(
        [entry for entry in recalled if entry.kind in FINDINGS],
        [entry for entry in recalled if entry.kind == Kind.SKILL and not entry.faded],
        saved.by_relevance(tools, run.id, ids or ()),
        [entry for entry in reversed(standing) if entry.kind == Kind.NOTE],
    )
