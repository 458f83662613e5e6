"""`/healthz` and Prometheus's `/metrics`. Neither shows anything that people wrote."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import structlog
from aiohttp import web
from sqlalchemy import Connection, Select, func, select

from agents.runs.database import Database, StorageError
from agents.runs.run import LIVE
from agents.runs.tables import calls, days, notices, runs
from bot.settings import OFF, Settings, SetupError

log = structlog.get_logger()

Check = Callable[[], Awaitable[bool]]
Checks = Mapping[str, Check]
DEFAULT_ADDRESS = "127.0.0.1:9464"


async def listen(application: web.Application, address: str, stack: AsyncExitStack) -> None:
    """Raises `OSError` if the address cannot be had."""
    host, _, port = address.rpartition(":")
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, host.strip("[]") or "127.0.0.1", int(port)).start()


async def start(
    settings: Settings, database: Database, checks: Checks, stack: AsyncExitStack
) -> None:
    if (address := settings.monitor_address or DEFAULT_ADDRESS) == OFF:
        return
    checks = {**checks, "database": partial(_answers, database)}
    application = web.Application()
    application.router.add_get("/healthz", partial(_health, checks))
    application.router.add_get("/metrics", partial(_metrics, checks, database))
    try:
        await listen(application, address, stack)
    except OSError as error:
        fault = f"Cannot listen on {address} ({error.strerror}). Set TASKTHREAD_MONITOR_ADDRESS."
        if settings.monitor_address:
            raise SetupError(fault) from None
        log.warning(f"{fault} Going on without /healthz and /metrics.")


async def _answers(database: Database) -> bool:
    try:
        return await asyncio.wait_for(database.run(lambda _: True, urgent=True), 3)
    except (StorageError, TimeoutError):
        return False


async def _health(checks: Checks, request: web.Request) -> web.Response:
    parts = {name: await check() for name, check in checks.items()}
    return web.json_response(parts, status=200 if all(parts.values()) else 503)


async def _metrics(checks: Checks, database: Database, request: web.Request) -> web.Response:
    from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
    from prometheus_client.core import Metric

    parts = {name: await check() for name, check in checks.items()}
    up = Metric("taskthread_up", "Whether each part of this process works.", "gauge")
    for name, works in parts.items():
        up.add_sample(up.name, {"part": name}, works)
    metrics = [up]
    for name, meaning, kind, values in await database.run(_figures) if parts["database"] else ():
        metrics.append(metric := Metric(f"taskthread_{name}", meaning, kind))
        for labels, value in values:
            metric.add_sample(
                metric.name + "_total" * (kind == "counter"), labels, float(value or 0)
            )

    class Ours:
        def collect(self) -> Iterator[Metric]:
            yield from (*metrics, *REGISTRY.collect())

    return web.Response(body=generate_latest(Ours()), headers={"Content-Type": CONTENT_TYPE_LATEST})


_Figure = tuple[str, str, str, Sequence[tuple[dict[str, str], float | None]]]


def _figures(connection: Connection) -> list[_Figure]:
    """Of the whole installation, from indexes and small tables alone."""

    def one(name: str, meaning: str, kind: str, query: Select[Any]) -> _Figure:
        return name, meaning, kind, [({}, connection.scalar(query))]

    count = select(func.count())
    live = [
        ({"state": str(s)}, connection.scalar(count.where(runs.c.state == s))) for s in sorted(LIVE)
    ]
    today = time.strftime("%Y-%m-%d", time.gmtime())
    dollars = func.sum(days.c.micros) / 1e6
    return [
        ("runs", "Runs that have not ended or been stopped.", "gauge", live),
        one("runs_started", "Runs ever started.", "counter", select(func.max(runs.c.id))),
        one("outbox", "Notices not yet delivered.", "gauge", count.select_from(notices)),
        one(
            "model_calls",
            "Model calls under way.",
            "gauge",
            count.where(calls.c.ended_at.is_(None)),
        ),
        one("tokens", "Tokens used.", "counter", select(func.sum(days.c.tokens))),
        one("dollars", "Dollars spent.", "counter", select(dollars)),
        one(
            "dollars_today",
            "Toward the daily cap.",
            "gauge",
            select(dollars).where(days.c.day == today),
        ),
    ]
