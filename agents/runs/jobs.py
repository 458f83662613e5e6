"""The jobs, and what each kind of failure means for a run."""

import asyncio
import time
from functools import partial

import structlog
from sqlalchemy import Connection

from agents import context, creation
from agents.execution import Execution, Finished
from agents.learning import Learner
from agents.memory.memory import Memory
from agents.model import errors
from agents.model.budget import CapReached
from agents.model.caller import Caller
from agents.runs import outcomes, steps, store, tool_use
from agents.runs.advance import Job, jobs
from agents.runs.database import StorageError
from agents.runs.engine import Engine, Transition
from agents.runs.journal import Journal, Superseded
from agents.runs.lines import Line
from agents.runs.notices import Hold
from agents.runs.run import Run
from agents.tools.tool import ToolError
from agents.tools.toolbox import Toolbox

log = structlog.get_logger()

PATIENCE_SECONDS = 600  # how long a run rides out a model's outage before it pauses
INTERNAL = "I ran into a fault of my own, which my log describes under this run's number, {}."


class Jobs:
    def __init__(
        self, engine: Engine, caller: Caller, memory: Memory, toolbox: Toolbox, learner: Learner
    ) -> None:
        self._engine = engine
        self._caller = caller
        self._memory = memory
        self._toolbox = toolbox
        self._learner = learner

    async def perform(self, job: Job) -> None:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(run=job.run_id, job=job.kind)
        try:
            await self._engine.report(job, await self._outcome(job))
        except Superseded:
            return
        except Exception:
            log.exception("job crashed")
            await self._engine.report(job, _gave_up(job, INTERNAL.format(job.run_id)))

    async def _outcome(self, job: Job) -> Transition:
        deadlines: dict[int, float] = {}  # by steps saved: each outage gets its own patience
        while True:
            try:
                return await self._attempt(job)
            except CapReached as cap:
                return _held(job, Hold.DAILY_CAP if cap.daily else Hold.SPEND_CAP)
            except StorageError as error:
                log.error(str(error))
                await asyncio.sleep(1)
            except errors.NeedsOperator as error:
                log.error(str(error))
                return _held(job, Hold.FAULT, str(error))
            except errors.ModelError as error:
                log.warning("model call failed", error=type(error).__name__)
                saved = _steps(await self._engine.load(job.run_id, patient=True), job)
                # A task's request may be what breaks the server, so it insists only to keep work.
                fresh = job.kind == "task" and not saved
                if not isinstance(error, errors.RateLimited if fresh else errors.Unavailable):
                    return _gave_up(job, str(error))
                now = time.monotonic()
                if now >= deadlines.setdefault(saved, now + PATIENCE_SECONDS):
                    return _held(job, Hold.FAULT, str(error))
                await self._engine.report(job, _delayed(str(error)))

    async def _attempt(self, job: Job) -> Transition:
        async with self._engine.lines.turn(job.line, job.run_id):
            run, known, transcript = await self._engine.database.run(
                partial(_load, job=job), urgent=job.line is Line.NONE
            )
        if job not in jobs(run):
            raise Superseded
        match job.kind:
            case "attach":
                return await self._attach(run, job.epoch)
            case "recall":
                memories = await context.recall(self._memory, run)
                return lambda run: outcomes.recalled(run, memories)
            case "skills":
                keep = await self._learner.draw(run)
                await self._engine.report(job, outcomes.learned, also=keep)
                raise Superseded  # by its own end
            case "review":
                update = await creation.review(
                    self._caller, self._toolbox, run, known, self._engine.limits
                )
                return lambda now: outcomes.reviewed(now, run, update)
            case "task":
                journal = Journal(self._engine, job, run, transcript)
                end = await Execution(self._caller, self._toolbox, journal, known).run()
                if isinstance(end, Finished):
                    return lambda run: outcomes.finished(run, job.key, end.result, end.tools)
                return lambda run: tool_use.asked(
                    run, job.key, end.tool, end.arguments, end.approval
                )

    async def _attach(self, run: Run, number: int) -> Transition:
        try:
            name = await self._toolbox.store(run, run.attachments[number - 1])
        except ToolError as error:
            return partial(tool_use.not_attached, number=number, cause=str(error))
        return partial(tool_use.attached, number=number, name=name)


def _load(connection: Connection, job: Job) -> tuple[Run, context.Known, list[steps.Step]]:
    run = store.load(connection, job.run_id)
    transcript = steps.of_task(connection, run.id, job.key) if _steps(run, job) else []
    return run, context.known_to(connection, run, job), transcript


def _steps(run: Run, job: Job) -> int:
    return run.task(job.key).steps if job.kind == "task" else 0


def _held(job: Job, why: Hold, cause: str = "") -> Transition:
    return lambda run: outcomes.held(run, job, why, cause)


def _delayed(cause: str) -> Transition:
    return lambda run: outcomes.delayed(run, cause)


def _gave_up(job: Job, cause: str) -> Transition:
    if job.kind == "skills":
        return outcomes.learned
    if job.kind == "task":
        return lambda run: outcomes.failed(run, job.key, cause)
    if job.kind == "attach":
        return partial(tool_use.not_attached, number=job.epoch, cause=cause)
    return _held(job, Hold.FAULT, cause)
