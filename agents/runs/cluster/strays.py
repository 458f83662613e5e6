"""Finds work and reservations that no queued job accounts for.

A job's row outlives both. But a process that loses PostgreSQL as it gives a job back, and then
dies, can leave either behind.
"""

import asyncio
import time

import structlog
from sqlalchemy import Connection, text

from agents.model.budget import Budget
from agents.runs import store
from agents.runs.advance import Job, jobs
from agents.runs.engine import Engine

log = structlog.get_logger()

SWEEP_SECONDS = 5
_QUEUED = """
    SELECT CAST(args #>> '{job,0}' AS integer),
           trim(concat(args #>> '{job,1}', ' ', args #>> '{job,3}'))
    FROM procrastinate_jobs
"""
_runs = text(f"""
    SELECT id FROM runs WHERE busy_since IS NOT NULL
    EXCEPT SELECT run FROM ({_QUEUED}) AS queued (run, purpose)
""")
_calls = text(f"SELECT run_id, purpose FROM calls WHERE ended_at IS NULL EXCEPT {_QUEUED}")


async def sweep(engine: Engine, budget: Budget) -> None:
    """Runs until it is cancelled, in one process at a time."""
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        now = time.time()
        lost, unsettled = await engine.database.run(_find)
        if lost or unsettled:
            log.warning("found strays", jobs=len(lost), calls=len(unsettled))
        for call in unsettled:
            await budget.settle_abandoned(now, now, call)
        for job in lost:
            await engine.retake(job)


def _find(connection: Connection) -> tuple[list[Job], list[tuple[int, str]]]:
    lost = [job for id in connection.scalars(_runs) for job in jobs(store.load(connection, id))]
    return lost, [(run_id, purpose) for run_id, purpose in connection.execute(_calls)]
