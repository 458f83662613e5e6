"""Many runs' queries in few embedding calls."""

import asyncio
from collections import deque
from collections.abc import Sequence
from itertools import islice

from agents.background import Background
from agents.memory.embedders import Embedder
from agents.memory.index import Vector

GATHER_SECONDS = 0.05  # a request waits for company, but only if another call is under way
TEXTS = 256


class Batcher:
    def __init__(self, embedder: Embedder, timeout: float) -> None:
        self._embedder = embedder
        self._timeout = timeout
        self._waiting: deque[tuple[Sequence[str], asyncio.Future[list[Vector]]]] = deque()
        self._calls = Background()

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        future: asyncio.Future[list[Vector]] = asyncio.get_running_loop().create_future()
        if not self._waiting:
            self._calls.start(self._call(GATHER_SECONDS if self._calls.busy else 0))
        self._waiting.append((texts, future))
        return await future

    async def close(self) -> None:
        await self._calls.close()

    async def _call(self, delay: float) -> None:
        await asyncio.sleep(delay)
        batch = self._take()
        if self._waiting:
            self._calls.start(self._call(0))
        if not batch:
            return
        try:
            async with asyncio.timeout(self._timeout):
                everything = [text for texts in batch.values() for text in texts]
                vectors = iter(await self._embedder.embed(everything))
        except Exception as error:
            for future in batch:
                if not future.done():
                    future.set_exception(error)
        else:
            for future, texts in batch.items():
                own = list(islice(vectors, len(texts)))
                if not future.done():
                    future.set_result(own)

    def _take(self) -> dict[asyncio.Future[list[Vector]], Sequence[str]]:
        batch, count = {}, 0
        while self._waiting and count < TEXTS:
            texts, future = self._waiting.popleft()
            if not future.done():
                batch[future] = texts
                count += len(texts)
        return batch
