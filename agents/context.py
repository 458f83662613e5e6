"""BabyAGI's context agent: what a run leaves in its channel's memory, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select

from agents.memory.memory import Memory
from agents.plan import TaskState
from agents.runs import notices
from agents.runs.advance import Job
from agents.runs.outcomes import PLANNER
from agents.runs.run import Run
from agents.runs.tables import memories, runs

ANSWER = ""  # in place of a task's key
RECENT_ANSWERS = 3


@dataclass(frozen=True, slots=True)
class Recollection:
    id: int
    run_id: int
    title: str
    text: str
    created_at: float
    thread: str
    shared: Sequence[str]  # by its run


@dataclass(frozen=True, slots=True)
class Known:
    """What a prompt may use from the channel's other runs."""

    recalled: Sequence[Recollection] = ()
    recent: Sequence[Recollection] = ()  # the last answers, newest first


_select = select(
    *memories.c["id", "run_id", "title", "text", "created_at"], runs.c.thread, runs.c.shared
).join(runs)
_by_id = _select.where(memories.c.id.in_(bindparam("ids", expanding=True)))
_recent = (
    _select.where(
        memories.c.channel == bindparam("channel"),
        memories.c.task == ANSWER,
        memories.c.run_id != bindparam("run"),
    )
    .order_by(memories.c.id.desc())
    .limit(RECENT_ANSWERS)
)
_insert = insert(memories)
_forget = delete(memories).where(
    memories.c.run_id == bindparam("run"), memories.c.task == bindparam("key")
)


def remember(connection: Connection, run: Run, now: float) -> None:
    """Keep the text of the run's new results and answer. Their vectors follow in the background."""
    for notice in run.notices:
        match notice:
            case notices.Result(key, title, text):
                pass
            case notices.Answer(text, outcome):
                key, title = ANSWER, run.objective
                if run.steers:  # only then can an earlier answer or result be out of date
                    outdated = (ANSWER, *(t.key for t in run.tasks_in(TaskState.REPLACED)))
                    connection.execute(_forget, [{"run": run.id, "key": k} for k in outdated])
                if outcome == "failed":
                    continue
            case _:
                continue
        row = {"channel": run.channel, "run_id": run.id, "task": key, "created_at": now}
        connection.execute(_insert, {**row, "title": title, "text": text})


async def recall(memory: Memory, run: Run) -> dict[str, tuple[int, ...]]:
    """Memories for the planner and for each task, of those that have not had their turn."""
    queries = {t.key: f"{t.title}\n{t.detail}" for t in run.open_tasks if t.recalled is None}
    if run.recalled is None:
        queries[PLANNER] = run.objective
    found = await memory.recall(run.channel, list(queries.values()), run.id)
    return dict(zip(queries, found, strict=True))


def look_up(connection: Connection, ids: Sequence[int] | None) -> list[Recollection]:
    """Text always comes from SQL, so that what was forgotten stays so."""
    if not ids:
        return []
    found = {
        row.id: Recollection(**row._mapping) for row in connection.execute(_by_id, {"ids": ids})
    }
    return [found[id] for id in ids if id in found]


def known_to(connection: Connection, run: Run, job: Job) -> Known:
    match job.kind:
        case "task":
            return Known(look_up(connection, run.task(job.key).recalled))
        case "review":
            rows = connection.execute(_recent, {"channel": run.channel, "run": run.id})
            return Known(
                look_up(connection, run.recalled), [Recollection(**row._mapping) for row in rows]
            )
    return Known()
