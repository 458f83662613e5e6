"""Learning: one call, after a run has achieved its objective, draws skills from what it did."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import structlog
from pydantic import ValidationError
from sqlalchemy import Connection

from agents import prompts, skills, structured
from agents.memory import entries, keeping
from agents.memory.entries import Kind, Recollection
from agents.model import errors
from agents.model.budget import CapReached, Payer
from agents.model.caller import Caller
from agents.model.calls import Message, Request
from agents.plan import TaskState
from agents.runs import notices, steps, store
from agents.runs.database import Database
from agents.runs.run import Run
from agents.skills import Call, Skills

log = structlog.get_logger()

SCHEMA = structured.schema("skills", Skills)
MOST_CALLS = 60  # the last of a run
SHOWN_SKILLS = 30
COMPARED_SKILLS = 500


@dataclass(frozen=True, slots=True)
class Learner:
    database: Database
    caller: Caller

    async def draw(self, run: Run) -> Callable[[Connection], None] | None:
        """What to commit with the job's end. Nobody waits for it, so a failure is only logged."""
        calls, known = await self.database.run(partial(_material, run=run))
        if run.forgotten or not any(call.ok for call in calls):
            return None

        def request(room: int) -> Request:
            brief = prompts.render("lessons", run=run, calls=calls, known=known, room=room)
            system = Message("system", prompts.render("learner", most=skills.MOST_SKILLS))
            return Request((system, Message("user", brief)), schema=SCHEMA)

        try:
            reply = await self.caller.ask(Payer(run.id, "skills"), request)
            drawn = structured.parse(Skills, reply.text)
        except errors.NeedsOperator as error:
            log.warning("No skills were drawn. Check TASKTHREAD_SKILLS_MODEL.", cause=str(error))
        except (CapReached, errors.ModelError, ValidationError) as error:
            log.info("no skills were drawn", cause=type(error).__name__)
        else:
            return partial(_keep, run_id=run.id, drawn=drawn, calls=calls)
        return None


def _material(connection: Connection, run: Run) -> tuple[list[Call], list[Recollection]]:
    calls = [
        call
        for task in run.tasks
        if task.steps and task.state is not TaskState.REPLACED
        for call in skills.calls_of(task.key, steps.of_task(connection, run.id, task.key))
    ]
    recalled = [id for ids in (run.recalled, *(t.recalled for t in run.tasks)) for id in ids or ()]
    related = [e for e in entries.by_id(connection, recalled) if e.kind == Kind.SKILL]
    newest = entries.latest(connection, run.channel, [Kind.SKILL], SHOWN_SKILLS)
    return calls[-MOST_CALLS:], entries.current([*related, *newest])[:SHOWN_SKILLS]


def _keep(connection: Connection, run_id: int, drawn: Skills, calls: list[Call]) -> None:
    run = store.load(connection, run_id)  # as it is now: it may have been forgotten meanwhile
    known = entries.latest(connection, run.channel, [Kind.SKILL], COMPARED_SKILLS)
    for draft in skills.kept(drawn.skills, calls, known, notices.answer_name(run.answers)):
        keeping.keep(connection, run, draft, time.time())
