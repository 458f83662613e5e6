"""Looks for reference cycles while the process has time to spare.

Python looks whenever the heap grows, which is in a rush. It then finds next to nothing, since a
model call leaves no cycle, but takes an eighth of the CPU, in pauses that a stop must wait out.
"""

import gc
import time

CHECK_SECONDS = 10
QUIET = 0.2  # of one core
WORTHWHILE, OVERDUE = 10_000, 1_000_000  # new objects


def put_off() -> None:
    gc.set_threshold(OVERDUE)


class Collector:
    def __init__(self) -> None:
        gc.freeze()  # what start-up made lives for good, and need not be scanned again
        self._used = time.process_time()

    async def check(self) -> None:
        before, self._used = self._used, time.process_time()
        new, rounds, _ = gc.get_count()
        if new > WORTHWHILE and self._used - before < QUIET * CHECK_SECONDS:
            gc.collect(0 if rounds < 10 else 2)
