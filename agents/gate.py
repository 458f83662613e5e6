"""A limit on how many may act at once, shared fairly between owners."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager


class Gate:
    """Owners take turns, so one with many waiting holds up no other. Urgent ones go first."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.in_use = 0
        self._usual = size  # places for those who are not urgent
        self._urgent: OrderedDict[Hashable, deque[asyncio.Future[None]]] = OrderedDict()
        self._others: OrderedDict[Hashable, deque[asyncio.Future[None]]] = OrderedDict()

    @asynccontextmanager
    async def turn(self, owner: Hashable, *, urgent: bool = False) -> AsyncIterator[None]:
        admitted = asyncio.get_running_loop().create_future()
        (self._urgent if urgent else self._others).setdefault(owner, deque()).append(admitted)
        self._admit()
        try:
            await admitted
            yield
        finally:
            if admitted.done() and not admitted.cancelled():
                self.in_use -= 1
                self._admit()

    def hurry(self, owner: Hashable) -> None:
        if waiting := self._others.pop(owner, None):
            self._urgent.setdefault(owner, deque()).extend(waiting)
            self._admit()

    def narrow(self, places: int) -> None:
        """Leave the rest of the gate to the urgent."""
        self._usual = min(places, self.size)
        self._admit()

    def _admit(self) -> None:
        for line, places in ((self._urgent, self.size), (self._others, self._usual)):
            while line and self.in_use < places:
                owner, waiting = line.popitem(last=False)
                admitted = waiting.popleft()
                if waiting:
                    line[owner] = waiting
                if not admitted.cancelled():
                    self.in_use += 1
                    admitted.set_result(None)
