"""A person's verdict on a tool call, recorded in the transaction that gives it effect."""

import time
from functools import partial

from sqlalchemy import Connection, insert

from agents.plan import Verdict
from agents.runs import store, tool_use
from agents.runs.engine import Engine
from agents.runs.tables import approvals


async def decide(engine: Engine, run_id: int, request: int, verdict: Verdict, by: str) -> bool:
    """False if the request was decided before, or is void."""
    decided = partial(tool_use.decided, request=request, verdict=verdict)

    def record(connection: Connection) -> bool:
        run = store.load(connection, run_id)
        common = {"run_id": run_id, "verdict": verdict, "decided_by": by, "at": time.time()}
        covered = [
            old for old, new in zip(run.tasks, decided(run).tasks, strict=True) if old != new
        ]
        for task in covered:
            grant = task.grant if verdict == "approved" else ""
            call = {"request": task.epoch, "task": task.key, "step": task.steps, "grant": grant}
            connection.execute(insert(approvals), common | call)
        return bool(covered)

    return await engine.change(run_id, decided, provided=record) is not None
