"""A `Memory` on a real database and real SDKs, with the stand-ins behind it."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest
from aiohttp import web
from sqlalchemy import Text, insert, select
from structlog.testing import capture_logs

from agents.memory.embedded import EmbeddedIndex
from agents.memory.embedders import ServerEmbedder
from agents.memory.memory import Memory
from agents.memory.pinecone import PineconeIndex
from agents.model.server import connect
from agents.runs.database import Database
from agents.runs.tables import memories, runs
from tests.standins.openai import OpenAI, Reply
from tests.standins.pinecone import Pinecone

FACT = "hosting budget for zanzibar cluster"
OTHER = "penguins huddle through winter"
ASKER = 99


class World:
    def __init__(self, store, folder, stack, logs):
        self.store, self.folder, self.stack, self.logs = store, folder, stack, logs
        self.openai, self.pinecone = OpenAI(lambda call: Reply()), Pinecone()
        self.pinecone.freshness = 0
        self.memory = None

    async def new_database(self, name):
        self.database = Database(self.folder / name)
        await self.database.open()
        self.stack.push_async_callback(self.database.close)

    async def start(self, model="text-embedding-3-small", index_name=None, wait=20, **options):
        await self.stop()
        index = (
            EmbeddedIndex(self.database, **options)
            if self.store == "embedded"
            else PineconeIndex("key", self.pinecone.url, index_name)
        )
        embedder = ServerEmbedder(self.client, model)
        self.memory = Memory(self.database, embedder, index, timeout=wait, retry=0.02)
        await self.memory.start()
        self.writing = asyncio.create_task(self.memory.write())

    async def stop(self):
        if self.memory:
            await self.memory.close()
        self.memory = None

    async def add(self, *texts, channel="T-A", run=1):
        def work(sql):
            if not sql.scalar(select(runs.c.id).where(runs.c.id == run)):
                sql.execute(insert(runs), {**required(runs), "id": run, "channel": channel})
            row = {**required(memories), "channel": channel, "run_id": run, "kind": "result"}
            statement = insert(memories).returning(memories.c.id)
            return [
                sql.scalar(statement, {**row, "text": text, "created_at": time.time()})
                for text in texts
            ]

        ids = await self.database.run(work)
        self.memory.wake()
        return ids

    async def remember(self, *texts, **where):
        ids = await self.add(*texts, **where)
        await self.indexed(ids)
        return ids

    async def indexed(self, ids):
        waiting = select(memories.c.id).where(memories.c.id.in_(ids), memories.c.indexed_as == "")
        await until(lambda: self.database.run(lambda sql: not sql.scalar(waiting)))

    async def recall(self, query=FACT, channel="T-A", run=ASKER):
        [ids] = await self.memory.recall(channel, [query], run)
        return list(ids)

    async def recalls(self, ids, **options):
        async def found():
            return await self.recall(**options) == ids

        await until(found)

    def warnings(self, word):
        return [log for log in self.logs if log["log_level"] == "warning" and word in log["event"]]

    async def warns(self, word):
        await until(lambda: asyncio.sleep(0, self.warnings(word)))


def required(table):
    return {
        column.name: "" if isinstance(column.type, Text) else 0
        for column in table.c
        if not (column.nullable or column.primary_key or column.server_default or column.default)
    }


async def until(condition):
    async with asyncio.timeout(20):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def refusal(status, message):
    return web.json_response({"error": {"message": message}}, status=status)


@pytest.fixture
async def world(request, tmp_path):
    async with AsyncExitStack() as stack:
        logs = stack.enter_context(capture_logs())
        world = World(getattr(request, "param", "embedded"), tmp_path, stack, logs)
        for server in (world.openai, world.pinecone):
            await server.open()
            stack.push_async_callback(server.close)
        world.client = await stack.enter_async_context(connect("key", f"{world.openai.url}/v1"))
        await world.new_database("first")
        yield world
        await world.stop()
