"""The arm that is the product: its engine, tools and memory, with a channel for each objective."""

import asyncio
import time
import uuid
import zipfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, func, select

from agents.plan import TaskState
from agents.runs import steering, steps, tool_use
from agents.runs.engine import Engine
from agents.runs.run import Attachment, Run
from agents.runs.steering import Said
from agents.runs.tables import calls, memories
from benchmarks.quality.objective import Arm, Attempt, Objective
from bot import wiring
from bot.settings import Settings
from bot.terminal.session import NOBODY
from bot.tools import Interface

POLL_SECONDS = 0.05
_NO_SERVICES = dict.fromkeys(("pinecone_key", "mcp_config", "searxng_url", "tavily_key"))


@asynccontextmanager
async def open_arm(settings: Settings, seconds: float) -> AsyncIterator[Arm]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        settings = settings.model_copy(update={"data_dir": folder, **_NO_SERVICES})
        async with wiring.open_core(settings, folder / "runs.db", Interface(_download)) as core:
            yield partial(_attempt, core.engine, seconds)


async def _download(attachment: Attachment) -> AsyncIterator[bytes]:
    yield attachment.source.encode()


async def _attempt(engine: Engine, seconds: float, objective: Objective) -> Attempt:
    run = partial(_run, engine, seconds, uuid.uuid4().hex)
    for text in objective.earlier:
        await run(Objective(name=objective.name, kind=objective.kind, text=text))
    first = await run(objective.first) if objective.first else None
    return replace(await run(objective), first=first)


async def _run(engine: Engine, seconds: float, channel: str, objective: Objective) -> Attempt:
    thread = uuid.uuid4().hex

    def said(text: str) -> Said:
        return Said(channel, thread, uuid.uuid4().hex, "benchmark", text, time.time())

    files = tuple(Attachment(0, name, text, len(text)) for name, text in objective.files.items())
    run = await engine.start(replace(said(objective.text), files=files))
    assert run
    attempt, steer = Attempt(), objective.steer
    while not attempt.timed_out:
        run = await engine.load(run.id)
        if steer and run.reviewed:
            await engine.hear(run.id, said(steer))
            steer = ""
        elif run.question:
            await engine.hear(run.id, said(NOBODY))
        elif asking := run.tasks_in(TaskState.ASKING):
            deny = partial(tool_use.decided, request=asking[0].epoch, verdict="denied")
            await engine.change(run.id, deny)
        elif not run.busy_since:
            break
        await asyncio.sleep(POLL_SECONDS)
        attempt.timed_out = run.seconds(time.time()) > seconds
    attempt.seconds = run.seconds(time.time())  # its own clock, which stops at the answer
    if attempt.timed_out:
        await engine.change(run.id, steering.stop, urgent=True)
    deadline = time.monotonic() + seconds
    while await engine.database.run(_is_settling) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    attempt.answer, attempt.files = run.answer, await asyncio.to_thread(_read, run.shared)
    await engine.database.run(partial(_account, run=run, attempt=attempt))
    return attempt


def _is_settling(connection: Connection) -> bool:
    unfinished = (
        select(calls.c.id).where(calls.c.ended_at.is_(None)),
        select(memories.c.id).where(memories.c.indexed_as == ""),
    )
    return any(connection.execute(query).first() for query in unfinished)


def _account(connection: Connection, run: Run, attempt: Attempt) -> None:
    sums = select(func.count(), func.total(calls.c.tokens_in), func.total(calls.c.tokens_out))
    used = connection.execute(sums.where(calls.c.run_id == run.id)).one()
    attempt.calls, attempt.tokens_in, attempt.tokens_out = map(int, used)
    for task in run.tasks:
        attempt.transcript.append(f"Task: {task.title}\n{task.detail}")
        for step in steps.of_task(connection, run.id, task.key):
            made = (f"{call.name} {call.arguments}" for call in step.message.tool_calls)
            attempt.transcript.append("\n".join(made) or step.message.text)
        attempt.transcript.append(f"{task.state}: {task.result}")


def _read(shared: Iterable[str]) -> dict[str, str]:
    """The programs among the shared files and folders. A later one replaces its namesake."""
    found: dict[str, bytes] = {}
    for path in map(Path, shared):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as folder:
                found |= {Path(name).name: folder.read(name) for name in folder.namelist()}
        else:
            found[path.name] = path.read_bytes()
    return {
        name: data.decode(errors="replace") for name, data in found.items() if name[-3:] == ".py"
    }
