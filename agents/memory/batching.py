"""Many runs' queries in few embedding calls."""

import asyncio
from collections import deque
from collections.abc import Sequence
from itertools import islice

from agents.memory.embedders import Embedder
from agents.memory.index import Vector

LANES = 4  # calls at once; a request waits, and so gathers company, only when all are busy
TEXTS = 256


class Batcher:
    def __init__(self, embedder: Embedder, timeout: float) -> None:
        self._embedder = embedder
        self._timeout = timeout
        self._waiting: deque[tuple[Sequence[str], asyncio.Future[list[Vector]]]] = deque()
        self._lanes: set[asyncio.Task[None]] = set()

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        future: asyncio.Future[list[Vector]] = asyncio.get_running_loop().create_future()
        self._waiting.append((texts, future))
        self._lanes = {lane for lane in self._lanes if not lane.done()}
        if len(self._lanes) < LANES:
            self._lanes.add(asyncio.create_task(self._serve()))
        return await future

    async def close(self) -> None:
        for lane in self._lanes:
            lane.cancel()
        await asyncio.gather(*self._lanes, return_exceptions=True)

    async def _serve(self) -> None:
        while batch := self._take():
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
