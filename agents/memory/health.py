"""Whether memory's services work, and saying so once."""

import asyncio

import structlog

from agents.memory.index import Refused, Space

log = structlog.get_logger()


class Health:
    def __init__(self) -> None:
        self.space: Space | None = None  # None until a probe succeeds, and after any failure
        self.probed = asyncio.Event()  # the first probe has ended, one way or the other
        self._reported: set[str] = set()
        self._outage = False

    def fail(self, error: Exception) -> None:
        self.space = None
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
