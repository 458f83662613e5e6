"""Builds the engine from the settings, for Slack and the terminal alike."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from openai import AsyncOpenAI

from agents.learning import Learner
from agents.memory.embedded import EmbeddedIndex
from agents.memory.embedders import Embedder, LocalEmbedder, ServerEmbedder
from agents.memory.index import Index, Refused
from agents.memory.memory import Memory
from agents.memory.pinecone import PineconeIndex
from agents.model import prices, server
from agents.model.budget import Budget, Caps
from agents.model.caller import Caller
from agents.model.calls import Model
from agents.model.local import LocalModel, LocalModelError
from agents.runs import notices
from agents.runs.advance import Job
from agents.runs.change import Change
from agents.runs.database import Database, StorageError
from agents.runs.engine import Engine
from agents.runs.jobs import Jobs
from agents.runs.migrations import NewerDatabase
from agents.runs.run import Limits
from agents.runs.scheduler import Scheduler, Worker
from bot import garbage
from bot.operations import retention
from bot.settings import Settings, SetupError
from bot.tools import Interface, open_toolbox
from bot.wording import Wording

DEFAULT_EMBEDDING_MODEL = "text-embedding-3-small"
SWEEP_SECONDS = 3_600


@dataclass(frozen=True, slots=True)
class Core:
    engine: Engine
    scheduler: Scheduler
    budget: Budget
    wording: Wording
    model: str
    memory: Memory


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"Cannot create {folder}: {error.strerror}. Set TASKTHREAD_DATA_DIR to a folder that "
            "this user may write to."
        ) from None


@asynccontextmanager
async def open_core(
    settings: Settings, place: Path | str, interface: Interface, *, may_lead: bool = True
) -> AsyncIterator[Core]:
    async with AsyncExitStack() as stack:
        database = Database(place)
        caps = asyncio.create_task(_caps(settings))
        stack.callback(caps.cancel)
        try:
            await database.open()
            stack.push_async_callback(database.close)
            client = server.connect(settings.openai_key or "none", settings.openai_url)
            stack.push_async_callback(client.close)
            hosted = not settings.uses_local_model and server.is_openai(client)
            toolbox = await open_toolbox(settings, database, interface, stack, hosted_search=hosted)
            model, embedder = await _models(settings, client, stack)
        except (StorageError, NewerDatabase, LocalModelError, Refused) as error:
            raise SetupError(str(error)) from None
        memory = Memory(database, embedder, open_index(settings, database))
        await memory.start()
        stack.push_async_callback(memory.close)

        # Someone who has raised the process's calls at once expects as many runs of one person.
        runs_per_person = max(Limits().runs_per_person, settings.max_model_calls)
        limits = Limits(settings.parallel_tasks, settings.max_tasks, runs_per_person)
        budget = Budget(database, model.name, await caps, limits.parallel_tasks)
        scheduler = _scheduler(place, interface, may_lead)
        engine = Engine(database, scheduler, limits)
        caller = Caller(model, budget, settings.max_model_calls)
        learner = Learner(
            database, await _skills_caller(settings, client, database, caller, budget)
        )
        perform = Jobs(engine, caller, memory, toolbox, learner).perform
        await scheduler.open(Worker(perform, partial(_retake, engine, budget), engine.announce))
        days = settings.workspace_days, settings.retention_days

        async def sweep() -> None:
            if scheduler.leads():
                await retention.sweep(database, toolbox.workspaces, *days)

        scheduler.every(SWEEP_SECONDS, sweep, now=True)
        stack.push_async_callback(scheduler.close)
        scheduler.lead(memory.write)
        stack.push_async_callback(memory.finish)

        def remember(change: Change) -> None:
            if change.tells(notices.Result, notices.Answer) or not change.busy:  # or skills
                memory.wake()

        engine.watchers.append(remember)
        scheduler.every(garbage.CHECK_SECONDS, garbage.Collector().check)
        wording = Wording(budget.caps, limits)
        yield Core(engine, scheduler, budget, wording, model.name, memory)


def _scheduler(place: Path | str, interface: Interface, may_lead: bool) -> Scheduler:
    if isinstance(place, Path):
        return Scheduler()
    from agents.runs.cluster.scheduler import SharedScheduler

    return SharedScheduler(place, may_lead=may_lead, downloads=interface.download is not None)


async def _retake(engine: Engine, budget: Budget, job: Job, silent_for: float) -> None:
    if silent_for:  # its process cannot settle its own calls
        died_at = time.time() - silent_for + 2
        await budget.settle_abandoned(died_at, died_at, (job.run_id, job.purpose))
    await engine.retake(job)


async def _models(
    settings: Settings, client: AsyncOpenAI, stack: AsyncExitStack
) -> tuple[Model, Embedder]:
    model: Model
    if settings.uses_local_model:
        model = await LocalModel.load(settings.local_model)
    else:
        model = server.open_model(client, settings.model)
    stack.push_async_callback(model.close)
    return model, await open_embedder(settings, client)


async def open_embedder(settings: Settings, client: AsyncOpenAI) -> Embedder:
    if settings.uses_local_embedder:
        return await LocalEmbedder.load()
    return ServerEmbedder(client, settings.embedding_model or DEFAULT_EMBEDDING_MODEL)


async def _skills_caller(
    settings: Settings, client: AsyncOpenAI, database: Database, caller: Caller, budget: Budget
) -> Caller:
    if settings.uses_local_model or not (name := settings.skills_model):
        return caller
    caps = budget.caps
    if caps.price and (price := await asyncio.to_thread(prices.look_up, name, settings.openai_url)):
        caps = replace(caps, price=price)
    own = Budget(database, name, caps, settings.parallel_tasks)
    own.watchers = budget.watchers
    return caller.using(server.open_model(client, name), own)


def open_index(settings: Settings, database: Database) -> Index:
    if settings.pinecone_key:
        return PineconeIndex(settings.pinecone_key, settings.pinecone_host, settings.pinecone_index)
    return EmbeddedIndex(database)


async def _caps(settings: Settings) -> Caps:
    if not settings.uses_local_model and (
        price := await asyncio.to_thread(prices.look_up, settings.model, settings.openai_url)
    ):
        return Caps(price, round(settings.max_usd * 1e6), round(settings.daily_usd * 1e6))
    return Caps(None, settings.max_tokens, settings.daily_tokens)
