"""What a call costs, never understated."""

import json
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MILLION = 1_000_000


@dataclass(frozen=True, slots=True)
class Rates:
    """Millionths of a dollar for a million tokens, in a call of more than `above` input tokens."""

    input: int
    output: int
    cached: int
    above: int = 0


@dataclass(frozen=True, slots=True)
class Price:
    tiers: tuple[Rates, ...]  # by rising `above`; the highest that applies prices the whole call
    search: int = 0  # millionths of a dollar for one hosted search
    call: int = 0  # and for each call, where a provider has such a fee

    def cost(
        self, tokens_in: int, tokens_out: int, tokens_cached: int = 0, searches: int = 0
    ) -> int:
        """In millionths of a dollar, rounded up."""
        rates = self.tiers[0]
        for tier in self.tiers:
            if tokens_in > tier.above:
                rates = tier
        cached = min(tokens_cached, tokens_in)
        total = (tokens_in - cached) * rates.input + cached * rates.cached
        total += tokens_out * rates.output
        return -(-total // MILLION) + searches * self.search + self.call


def look_up(model: str, base_url: str | None) -> Price | None:
    """Blocks for about half a second, unless it was begun that long ago."""
    return begin(model, base_url).result()


@cache
def begin(model: str, base_url: str | None) -> Future[Price | None]:
    return ThreadPoolExecutor(1).submit(_ask, model, base_url)


def _ask(model: str, base_url: str | None) -> Price | None:
    """In another process, since the price list would stay in ours."""
    script = Path(__file__).with_name("price_list.py")
    command = [sys.executable, "-P", str(script)]
    question = json.dumps([model, base_url or ""]).encode()  # a URL can hold a password
    answer = subprocess.run(
        command, input=question, capture_output=True, check=True, start_new_session=True
    )
    if (found := json.loads(answer.stdout)) is None:
        return None
    return Price(tuple(Rates(**tier) for tier in found["tiers"]), found["search"], found["call"])
