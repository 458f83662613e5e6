"""The three jobs, and what each kind of failure means for a run."""

import asyncio
import time

import structlog

from agents import context, creation, execution
from agents.memory.memory import Memory
from agents.model import errors
from agents.model.budget import CapReached, Payer
from agents.model.caller import Caller
from agents.runs import outcomes, store
from agents.runs.advance import Job, jobs
from agents.runs.database import StorageError
from agents.runs.engine import Engine, Transition
from agents.runs.notices import Hold

log = structlog.get_logger()

PATIENCE_SECONDS = 600  # how long a run rides out a model's outage before it pauses
INTERNAL = "I ran into a fault of my own, which my log describes under this run's number, {}."


class Jobs:
    def __init__(self, engine: Engine, caller: Caller, memory: Memory) -> None:
        self._engine = engine
        self._caller = caller
        self._memory = memory

    async def perform(self, job: Job) -> None:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(run=job.run_id, job=job.kind)
        try:
            await self._engine.report(job, await self._outcome(job))
        except Exception:
            log.exception("job crashed")
            await self._engine.report(job, _gave_up(job, INTERNAL.format(job.run_id)))

    async def _outcome(self, job: Job) -> Transition:
        deadline = time.monotonic() + PATIENCE_SECONDS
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
                # One task's request may be what breaks the server, so a task does not insist.
                passing = errors.RateLimited if job.kind == "task" else errors.Unavailable
                if not isinstance(error, passing):
                    return _gave_up(job, str(error))
                if time.monotonic() > deadline:
                    return _held(job, Hold.FAULT, str(error))
                await self._engine.report(job, _delayed(str(error)))

    async def _attempt(self, job: Job) -> Transition:
        database = self._engine.database
        run, known = await database.run(
            lambda connection: (
                run := store.load(connection, job.run_id),
                context.known_to(connection, run, job),
            )
        )
        if job not in jobs(run):
            return lambda run: run
        match job.kind:
            case "recall":
                memories = await context.recall(self._memory, run)
                return lambda run: outcomes.recalled(run, memories)
            case "review":
                payer = Payer(run.id, "review", urgent=True, last=run.wrapping)
                update = await creation.review(self._caller, payer, run, known, self._engine.limits)
                return lambda now: outcomes.reviewed(now, run, update)
            case "task":
                payer = Payer(run.id, f"task {job.key}")
                result = await execution.execute(self._caller, payer, run, job.key, known)
                return lambda run: outcomes.finished(run, job.key, result)


def _held(job: Job, why: Hold, cause: str = "") -> Transition:
    return lambda run: outcomes.held(run, job, why, cause)


def _delayed(cause: str) -> Transition:
    return lambda run: outcomes.delayed(run, cause)


def _gave_up(job: Job, cause: str) -> Transition:
    if job.kind == "task":
        return lambda run: outcomes.failed(run, job.key, cause)
    return _held(job, Hold.FAULT, cause)
