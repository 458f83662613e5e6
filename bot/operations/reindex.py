"""`taskthread memory reindex`: fills the store that the settings name, from memory's text."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TypeVar

import click
from sqlalchemy import Connection, func, select, update

from agents.memory import rows
from agents.memory.embedders import Embedder
from agents.memory.index import Index, Refused, Search, Space, Vector
from agents.memory.memory import Memory
from agents.memory.rows import NO_RUN
from agents.model import server
from agents.model.errors import ModelError
from agents.runs.database import Database, StorageError
from agents.runs.tables import memories
from bot import wiring
from bot.operations import storage
from bot.settings import LOCAL, Settings, SetupError

T = TypeVar("T")

READY_SECONDS = 120  # for a new index to open, and for what was written to become readable
RETRY_SECONDS = 2
STALL_SECONDS = 75  # longer than a rate limit for one minute holds
SAME = 0.99  # the similarity of a text to itself; embedders are not exact
AGAIN = "No text was lost: run this again, or start `taskthread serve`, which goes on by itself."


async def reindex(settings: Settings) -> None:
    if not settings.has_server and settings.model != LOCAL:
        raise SetupError("OPENAI_API_KEY is not set, and memory needs its embedding model.")
    with storage.snapshot(settings) as connection:
        storage.require_current(connection)
    async with AsyncExitStack() as stack:
        # A `serve` with the old settings would move everything back.
        stack.enter_context(storage.without_serve(settings.database))
        client = server.connect(settings.openai_key or "", settings.openai_url)
        stack.push_async_callback(client.close)
        try:
            database = Database(settings.database)
            await database.open()
            stack.push_async_callback(database.close)
            index = wiring.open_index(settings, database)
            stack.push_async_callback(index.close)
            embedder = await wiring.open_embedder(settings, client)
            await _Move(database, embedder, index, stack).run()
        except (StorageError, Refused, ModelError) as error:
            raise SetupError(f"{error} {AGAIN}") from None
        except SetupError:
            raise
        except Exception as error:  # a library's own words may quote a key
            cause = type(error).__name__
            raise SetupError(f"Memory's store does not answer ({cause}). {AGAIN}") from None


class _Move:
    def __init__(
        self, database: Database, embedder: Embedder, index: Index, stack: AsyncExitStack
    ) -> None:
        self._stack = stack
        self._database = database
        self._embedder = embedder
        self._index = index

    async def run(self) -> None:
        click.echo(f"Store: {self._index.description}. Embeddings: {self._embedder.name}.")
        dimension = await self._embedder.probe()
        space = await _eventually(partial(self._open, dimension), "The index is not ready.")
        # All, since a store may have lost what it was once given.
        total = await self._database.run(_unmark)
        if left := await self._fill(space, total):
            raise SetupError(f"{left:,} of {total:,} memories could not be written. {AGAIN}")
        for channel in await self._database.run(_channels):
            [row] = await self._database.run(partial(_sample, channel=channel))
            [vector] = await self._embedder.embed([row.text])
            found = partial(self._finds, space, channel, row.key.kind, vector)
            await _eventually(found, f"A search does not find the memory of {channel}.")
        click.echo(f"Memories written: {total:,}. A search finds those of each channel.")

    async def _open(self, dimension: int) -> Space | None:
        with suppress(ConnectionError):  # it is still being created
            return await self._index.open(self._embedder.name, dimension)
        return None

    async def _fill(self, space: Space, total: int) -> int:
        """Memory's own writer does the work. Returns how many it left."""
        memory = Memory(self._database, self._embedder, self._index, retry=RETRY_SECONDS)
        await memory.start()
        self._stack.callback(asyncio.create_task(memory.write()).cancel)
        self._stack.push_async_callback(memory.close)
        left, moved_at = total, time.monotonic()
        while left and time.monotonic() - moved_at < STALL_SECONDS:
            await asyncio.sleep(0.2 if left == total else 2)
            if left != (left := await self._database.run(partial(_left, space=space))):
                click.echo(f"{total - left:,} of {total:,}", err=True)
                moved_at = time.monotonic()
        return left

    async def _finds(self, space: Space, channel: str, kind: str, vector: Vector) -> bool:
        stock = await self._database.run(partial(rows.survey, channel=channel, run=NO_RUN))
        search = Search([vector], [kind], NO_RUN, 1, stock.stamp)
        [[hits]] = await self._index.search(space, channel, [search])
        return any(hit.score > SAME for hit in hits)


async def _eventually(attempt: Callable[[], Awaitable[T | None]], failure: str) -> T:
    deadline = time.monotonic() + READY_SECONDS
    while not (value := await attempt()):
        if time.monotonic() > deadline:
            raise SetupError(f"{failure} {AGAIN}")
        await asyncio.sleep(0.5)
    return value


def _unmark(connection: Connection) -> int:
    return connection.execute(update(memories).values(indexed_as="")).rowcount


def _left(connection: Connection, space: Space) -> int:
    return connection.scalar(select(func.count()).where(memories.c.indexed_as != space.label)) or 0


def _channels(connection: Connection) -> list[str]:
    return list(connection.scalars(select(memories.c.channel).distinct()))


def _sample(connection: Connection, channel: str) -> list[rows.Unindexed]:
    """One memory with the text that was embedded: any that a store with no name lacks."""
    return rows.first_of(connection, "", [], channel)
