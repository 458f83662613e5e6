"""Keeps calls within Slack's rate limits.

Slack allows bursts of a size that it does not state, so most calls go at once until it first
refuses one. From then on they keep to its stated rate, until the rush is over.
"""

import asyncio
import math
import time

CALM_SECONDS = 30
MARGIN = 1.05


class Pace:
    def __init__(self, per_minute: float, burst: float = math.inf) -> None:
        self._interval = 60 / per_minute * MARGIN
        self._burst = burst
        self._paid_until = 0.0  # when the calls so far would have ended at the stated rate
        self._blocked_until = 0.0
        self._strict_until = 0.0

    @property
    def in_burst(self) -> bool:
        now = time.monotonic()
        return now < self._strict_until or self._paid_until - now > 3 * self._interval

    async def wait(self, *, urgent: bool = False) -> None:
        """Urgent calls jump the line, though not a `Retry-After`."""
        now = time.monotonic()
        turn = max(now, self._paid_until)
        self._paid_until = turn + self._interval
        if now >= self._strict_until:
            turn -= self._burst * self._interval
        elif turn > now:
            self._strict_until = turn + CALM_SECONDS
        seconds = max(0 if urgent else turn, self._blocked_until) - now
        while seconds > 0:
            await asyncio.sleep(seconds)
            seconds = self._blocked_until - time.monotonic()

    def refused(self, retry_after: float) -> None:
        self._blocked_until = self._paid_until = time.monotonic() + retry_after
        self._strict_until = self._blocked_until + CALM_SECONDS
