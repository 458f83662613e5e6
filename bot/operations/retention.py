"""The hourly sweep: old workspaces go, and old runs if the operator has set a retention."""

import time
from collections.abc import AsyncIterator
from functools import partial

import structlog
from sqlalchemy import Connection, delete, select, update

from agents.memory.forgetting import forget_run
from agents.runs import store
from agents.runs.database import Database
from agents.runs.inbox import Role
from agents.runs.tables import messages, runs
from agents.tools.workspace import Workspaces

log = structlog.get_logger()

DAY = 86_400
PAGE = 200


async def sweep(
    database: Database, workspaces: Workspaces, workspace_days: int, retention_days: int | None
) -> None:
    """One small transaction at a time, so that a stop never waits for more than one."""
    now, erased = time.time(), 0
    if retention_days:
        before = now - retention_days * DAY
        async for run_id in _unchanged(database, before):
            erased += await database.run(partial(_erase, run_id=run_id, before=before))
    # A run that has been erased counts as at rest, so a crash here leaves no files behind.
    before = now - workspace_days * DAY
    for run_id in await workspaces.run_ids():
        if await database.run(partial(store.at_rest_since, run_id=run_id, at=before)):
            await workspaces.remove(run_id)
    if erased:
        log.info("erased old runs", runs=erased)


async def _unchanged(database: Database, since: float) -> AsyncIterator[int]:
    after = 0
    while page := await database.run(partial(_page, after=after)):
        for run_id, changed_at in page.items():
            if changed_at <= since:
                yield run_id
        after = max(page)


def _page(connection: Connection, after: int) -> dict[int, float]:
    """Unfiltered: to find no match, a filter would read every run in one transaction."""
    query = select(runs.c.id, runs.c.changed_at).where(runs.c.id > after).order_by(runs.c.id)
    return {row.id: row.changed_at for row in connection.execute(query.limit(PAGE))}


def _erase(connection: Connection, run_id: int, before: float) -> bool:
    if not store.at_rest_since(connection, run_id, before):
        return False
    forget_run(connection, run_id)
    # Catching up after downtime would take its messages for new ones. It prunes these marks.
    marks = {"run_id": None, "role": Role.EVENT, "about": "", "digest": ""}
    connection.execute(update(messages).where(messages.c.run_id == run_id).values(marks))
    connection.execute(delete(runs).where(runs.c.id == run_id))
    return True
