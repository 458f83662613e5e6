"""An event loop whose clock jumps to the next timer, so that waiting costs nothing."""

import asyncio
import selectors
from unittest import mock

EPOCH = 1_800_000_000
TICK = 1e-6


class _Jump(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer is set"
        self.now += max(timeout, TICK)
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Jump())

    def time(self):
        return self._selector.now

    def run_in_executor(self, executor, function, *arguments):
        done = self.create_future()
        done.set_result(function(*arguments))
        return done


def run(coroutine):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        now = runner.get_loop().time
        with mock.patch.multiple(
            "time",
            monotonic=now,
            time=lambda: EPOCH + now(),
            time_ns=lambda: EPOCH * 10**9 + int(now() * 1e9),
        ):
            return runner.run(coroutine)
