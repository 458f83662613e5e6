"""Procrastinate dispatches jobs to whichever process takes them. APScheduler keeps the timers."""

import asyncio
import contextlib
import json
import logging
import math
import time
import uuid
from dataclasses import asdict, astuple
from typing import Any

import procrastinate
import psycopg
import structlog
from procrastinate.jobs import Job as Queued
from procrastinate.jobs import Status
from sqlalchemy import Connection, text

from agents.runs.advance import Job
from agents.runs.change import Change
from agents.runs.cluster.peers import CHANNEL, Peers
from agents.runs.cluster.postgres import PROMPTLY
from agents.runs.scheduler import Scheduler, Worker

log = structlog.get_logger()

HEARTBEAT_SECONDS = 1
STALLED_SECONDS = 8
POLL_SECONDS = 0.25  # Procrastinate can miss a wake-up that comes while it is fetching
CONCURRENCY = 100_000  # the caller and the sandbox have their own limits; a steer waits for none
RUNS = 2**28  # a priority has 32 bits
_notify = text(f"SELECT pg_notify('{CHANNEL}', m) FROM unnest(CAST(:messages AS text[])) AS m")


class SharedScheduler(Scheduler):
    def __init__(self, url: str, *, may_lead: bool, downloads: bool) -> None:
        """Only a process that `downloads` takes the jobs that fetch attachments."""
        super().__init__()
        self._me = uuid.uuid4().hex[:12]
        self._queues = ["default", "download"] if downloads else ["default"]
        self._tasks: list[asyncio.Task[None]] = []
        self._peers = Peers(
            url,
            may_lead=may_lead,
            on_message=self._hear,
            on_connect=self._doubt_all,
            on_lead=self._set_leading,
        )
        for library in ("procrastinate", "psycopg"):  # `Peers` reports an outage, and only once
            logging.getLogger(library).setLevel(logging.CRITICAL)
        logging.getLogger("asyncio").addFilter(_is_news)
        self._connector = procrastinate.PsycopgConnector(
            conninfo=url,
            kwargs=PROMPTLY,
            min_size=2,
            max_size=4,
            configure=_configure,
            reconnect_timeout=1,  # or it would back off for minutes; `_doubt_all` refills it
        )
        self._app = procrastinate.App(connector=self._connector)
        self._app.task(name="job")(self._take)
        # Without a periodic task, a worker does not notice that its listener has died.
        self._app.periodic(cron="0 0 1 1 *")(self._app.task(name="nothing")(_nothing))
        # Enqueues on the database's thread, through the connection that it is handed.
        self._enqueuer = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())

    async def open(self, worker: Worker) -> None:
        self._worker = worker
        self._timers.start()
        await self._app.open_async()
        self._tasks.append(asyncio.create_task(self._peers.serve()))
        await self._peers.settled.wait()

    def work(self) -> None:
        self._tasks.append(asyncio.create_task(self._work()))
        self.every(HEARTBEAT_SECONDS, self._retake_stalled)

    async def close(self) -> None:
        self._timers.pause()
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks, timeout=1.5)
        await super().close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._app.close_async(), 0.5)

    async def is_alive(self) -> bool:
        return await super().is_alive() and not any(task.done() for task in self._tasks)

    def leads(self) -> bool:
        return self._peers.leads()

    def record(
        self, connection: Connection, change: Change, started: list[Job], ended: list[Job]
    ) -> None:
        for job in started:
            self._enqueuer.configure_task(
                "job",
                queue="download" if job.kind == "attach" else "default",
                priority=-(job.line * RUNS + job.run_id % RUNS),  # the order of `Lines`
                connection=connection.connection.driver_connection,
            ).defer(job=list(astuple(job)))
        messages: list[dict[str, Any]] = [
            {"change": asdict(change)},
            *({"ended": astuple(job)} for job in ended),
        ]
        payloads = [json.dumps({"from": self._me, **message}) for message in messages]
        connection.execute(_notify, {"messages": payloads})

    def start(self, job: Job) -> None:
        """It was enqueued with its transaction."""

    async def _take(self, job: list[Any]) -> None:
        taken = Job(*job)
        if taken in self._wanted:
            return
        self._wanted[taken] = None
        try:
            await self._run(taken, taken.delay)
        except Exception:
            log.exception("a job could not report its end")
            await asyncio.sleep(STALLED_SECONDS)
        # Procrastinate is about to forget the job, so its run must not be waiting for it. This
        # also commits behind the settling of its calls.
        await self._worker.retake(taken, 0)

    async def _work(self) -> None:
        """The worker ends whenever it loses the database, having given its jobs back."""
        me = asyncio.current_task()
        while me and not me.cancelling():
            try:
                await self._app.run_worker_async(
                    queues=self._queues,
                    concurrency=CONCURRENCY,
                    fetch_job_polling_interval=POLL_SECONDS,
                    abort_job_polling_interval=3_600,
                    update_heartbeat_interval=HEARTBEAT_SECONDS,
                    shutdown_graceful_timeout=0,
                    delete_jobs="always",
                    install_signal_handlers=False,
                )
            except Exception as error:
                log.warning("the job worker lost PostgreSQL", error=type(error).__name__)
            while not me.cancelling():
                await asyncio.sleep(POLL_SECONDS)
                if self._peers.connected_at < math.inf:  # or it would not hear a stop
                    break

    async def _retake_stalled(self) -> None:
        if time.monotonic() - self._peers.connected_at < STALLED_SECONDS:
            return  # during an outage, nobody could give a sign of life
        with contextlib.suppress(procrastinate.exceptions.ConnectorException):
            jobs = self._app.job_manager
            stalled = await jobs.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS)
            await asyncio.gather(*map(self._retake, stalled))

    async def _retake(self, stalled: Queued) -> None:
        job: Any = stalled.task_kwargs.get("job")
        if job:
            await self._worker.retake(Job(*job), STALLED_SECONDS)
        with contextlib.suppress(procrastinate.exceptions.ConnectorException):  # another was first
            await self._app.job_manager.finish_job(stalled, Status.FAILED, delete_job=True)

    def _hear(self, payload: str) -> None:
        message = json.loads(payload)
        if message["from"] == self._me:
            return
        if "ended" in message:
            self.cancel(Job(*message["ended"]))
        else:
            self._worker.announce(Change(**message["change"]))

    async def _doubt_all(self) -> None:
        """A stop may have gone unheard, so give every job back."""
        for job in list(self._wanted):
            self.cancel(job)
        await self._connector.pool.check()


async def _configure(connection: psycopg.AsyncConnection[Any]) -> None:
    # A process that froze before its COMMIT would keep a job from all the others.
    await connection.set_autocommit(True)
    # A job's first write flushes the record that it was taken. One whose end is lost is stale.
    await connection.execute("SET synchronous_commit = off")


def _is_news(record: logging.LogRecord) -> bool:
    """Not a job's row that could not be deleted: it will be found stalled."""
    error = record.exc_info and record.exc_info[1]
    return not isinstance(error, procrastinate.exceptions.ProcrastinateException)


async def _nothing(timestamp: int) -> None:
    pass
