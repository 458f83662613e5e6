"""Where work waits when there is more than the process can do at once.

The event loop knows no priorities, so a stop would wait behind any backlog in it. Work that comes
in crowds therefore makes its first query in turn, a few at a time. That query queues behind all
that is under way, in the database and then in the loop, so new work gets in only as fast as both
keep up, and the backlog forms here.
"""

import heapq
import itertools
from contextlib import AbstractAsyncContextManager, nullcontext
from enum import IntEnum, auto

from agents.gate import Admission, place

AT_ONCE = 24  # more would share commits better, and keep a stop waiting longer


class Line(IntEnum):
    """Each is served only when those above it are empty."""

    NONE = auto()  # stops, steers and what answers them, which do not wait
    OPENING = auto()  # objectives and their cards
    JOBS = auto()  # and the posting of their results
    SPARE = auto()  # jobs that their run can go on without


class Lines:
    def __init__(self, at_once: int = AT_ONCE) -> None:
        self._free = at_once
        self._waiting: list[tuple[Line, int, int, Admission]] = []
        self._numbers = itertools.count()

    def turn(self, line: Line, run_id: int = 0) -> AbstractAsyncContextManager[None]:
        """The oldest run goes first. In order of arrival, all would move in step, and end last."""

        def join(admitted: Admission) -> None:
            heapq.heappush(self._waiting, (line, run_id, next(self._numbers), admitted))
            self._admit()

        return nullcontext() if line is Line.NONE else place(join, self._leave)

    def hurry(self, run_id: int) -> None:
        """Let in at once whatever waits for this run."""
        for _, waiter, _, admitted in self._waiting:
            if waiter == run_id:
                self._let_in(admitted)

    def _leave(self) -> None:
        self._free += 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._free > 0:
            self._let_in(heapq.heappop(self._waiting)[-1])

    def _let_in(self, admitted: Admission) -> None:
        if not admitted.done():
            self._free -= 1
            admitted.set_result(None)
