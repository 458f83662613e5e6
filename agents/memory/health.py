"""Whether memory's services work, and saying so once."""

import asyncio

import structlog

from agents.memory.embedders import Embedder
from agents.memory.index import Index, Refused, Space

log = structlog.get_logger()

EMBED_SECONDS = 30  # a local server may have to load its model first


class Health:
    def __init__(self) -> None:
        self.space: Space | None = None  # None until a probe succeeds, and after any failure
        self.probed = asyncio.Event()  # the first probe has ended, one way or the other
        self.up = asyncio.Event()
        self._down = asyncio.Event()
        self._reported: set[str] = set()
        self._outage = False

    async def watch(self, embedder: Embedder, index: Index, retry: float) -> None:
        """Probe the services now, and after any failure until they work again."""
        delay = retry / 8
        while True:
            try:
                async with asyncio.timeout(EMBED_SECONDS):
                    dimension = await embedder.probe()
                self.space = await index.open(embedder.name, dimension)
            except Exception as error:
                self.fail(error)
            else:
                delay = retry / 8
                self._down.clear()
                self.up.set()
                self.probed.set()
                await self._down.wait()
            await asyncio.sleep(delay)
            delay = min(2 * delay, retry)

    def fail(self, error: Exception) -> None:
        self.space = None
        self.up.clear()
        self._down.set()
        self.probed.set()
        self.report(error)

    def report(self, error: Exception) -> None:
        if not isinstance(error, Refused):
            if not self._outage:
                # Only the type: a library's message may quote a text or a key.
                log.warning("Memory is unavailable; writes will follow", cause=type(error).__name__)
            self._outage = True
        elif str(error) not in self._reported:
            self._reported.add(str(error))
            log.warning(str(error))

    def succeed(self) -> None:
        if self._outage:
            log.info("Memory is available again")
        self._outage = False
