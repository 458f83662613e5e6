"""A limit on how many may act at once, shared fairly between owners."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

Admission = asyncio.Future[None]
_Line = OrderedDict[Hashable, deque[Admission]]


@asynccontextmanager
async def place(
    join: Callable[[Admission], None], leave: Callable[[], None]
) -> AsyncIterator[None]:
    """Wait to be admitted. Who was, even while being cancelled, leaves."""
    join(admitted := asyncio.get_running_loop().create_future())
    try:
        await admitted
        yield
    finally:
        if admitted.done() and not admitted.cancelled():
            leave()


class Gate:
    """Owners take turns, so one with many waiting holds up no other. Urgent ones go ahead."""

    def __init__(self, size: int, kept: int = 0) -> None:
        """The `kept` places are only for those who go `first`, even before the urgent."""
        self.size = size
        self.in_use = 0
        self._shared = self._usual = size - kept  # places for the urgent, and for the others
        self._first, self._urgent, self._others = _Line(), _Line(), _Line()

    def turn(
        self, owner: Hashable, *, urgent: bool = False, first: bool = False
    ) -> AbstractAsyncContextManager[None]:
        line = self._first if first else self._urgent if urgent else self._others

        def join(admitted: Admission) -> None:
            line.setdefault(owner, deque()).append(admitted)
            self._admit()

        return place(join, self._leave)

    def hurry(self, owner: Hashable) -> None:
        if waiting := self._others.pop(owner, None):
            self._urgent.setdefault(owner, deque()).extend(waiting)
            self._admit()

    def narrow(self, places: int) -> None:
        """Leave the rest of the gate to the urgent."""
        self._usual = min(places, self._shared)
        self._admit()

    def _leave(self) -> None:
        self.in_use -= 1
        self._admit()

    def _admit(self) -> None:
        lines = (self._first, self.size), (self._urgent, self._shared), (self._others, self._usual)
        for line, places in lines:
            while line and self.in_use < places:
                owner, waiting = line.popitem(last=False)
                admitted = waiting.popleft()
                if waiting:
                    line[owner] = waiting
                if not admitted.cancelled():
                    self.in_use += 1
                    admitted.set_result(None)
