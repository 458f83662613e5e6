"""Embeddings, and the Pinecone index that must fit them."""

import asyncio
from contextlib import AsyncExitStack, suppress

from agents.memory.pinecone import PineconeIndex
from agents.model import server
from bot import wiring
from bot.operations.checks.finding import SECONDS, Check, Finding
from bot.settings import LOCAL, Settings

EMBED_SECONDS = 20
LOAD_SECONDS = 120  # the local embedder is downloaded on first use
_Shape = tuple[str, int]  # the embedding model, and the dimension of its vectors
_Probe = asyncio.Task[_Shape | None]


def checks(settings: Settings) -> list[Check]:
    probe = _start_probe(settings)
    return [_embeddings_check(probe), _pinecone_check(settings, probe)]


def embeddings_alone(settings: Settings) -> list[Check]:
    return [_embeddings_check(_start_probe(settings))]


def pinecone_alone(settings: Settings) -> list[Check]:
    return [_pinecone_check(settings, _start_probe(settings))]


def _embeddings_check(probe: _Probe) -> Check:
    fix = "Try again, or check OPENAI_BASE_URL and TASKTHREAD_EMBEDDING_MODEL."
    return Check("Embeddings", _embeddings(probe), fix, LOAD_SECONDS + SECONDS)


def _pinecone_check(settings: Settings, probe: _Probe) -> Check:
    fix = "Check the network, PINECONE_API_KEY, and PINECONE_CONTROLLER_HOST if it is set."
    return Check("Pinecone", _pinecone(settings, probe), fix, LOAD_SECONDS + SECONDS)


def _start_probe(settings: Settings) -> _Probe:
    seconds = LOAD_SECONDS if settings.uses_local_embedder else EMBED_SECONDS
    return asyncio.create_task(asyncio.wait_for(_probe(settings), seconds))


async def _probe(settings: Settings) -> _Shape | None:
    if not settings.has_server and LOCAL not in (settings.model, settings.embedding_model):
        return None
    async with server.connect(settings.openai_key or "", settings.openai_url) as client:
        embedder = await wiring.open_embedder(settings, client)
        return embedder.name, await embedder.probe()


async def _embeddings(probe: _Probe) -> Finding:
    if not (shape := await probe):
        return Finding("note", "Not checked, since no model is set.")
    return Finding("ok", f"{shape[0]} gives {shape[1]} dimensions")


async def _pinecone(settings: Settings, probe: _Probe) -> Finding:
    if not settings.pinecone_key:
        return Finding("note", "Not used: memory stays in the database.")
    shape = None
    with suppress(Exception):  # it has a line of its own
        shape = await probe
    index = PineconeIndex(settings.pinecone_key, settings.pinecone_host, settings.pinecone_index)
    async with AsyncExitStack() as stack, asyncio.timeout(SECONDS):
        stack.push_async_callback(index.close)
        names = await index.names()
        if not shape:
            return Finding("note", "The key works. The dimension needs embeddings to be checked.")
        if (name := index.name(shape[1])) not in names:
            return Finding("ok", f"The key works, and the index {name} is created on first use")
        await index.open(*shape)
    return Finding("ok", f"The index {name} has {shape[1]} dimensions too")
