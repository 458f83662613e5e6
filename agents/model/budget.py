"""Hard caps: every call reserves its worst case before it is made, and settles afterwards."""

import asyncio
import bisect
import contextlib
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from sqlalchemy import Connection

from agents.model import ledger
from agents.model.calls import Request, Usage
from agents.model.prices import Price
from agents.runs.database import Database

ALLOWANCE = 16_000  # output tokens for one call
SHARED_ALLOWANCE = 2_000  # below this, parallel calls take turns instead of getting less
SMALLEST_ALLOWANCE = 400
HELD_BACK = 0.15  # of a run's cap, for wrapping up
WRAP_UP_BYTES = 8_000  # a small cap holds back more, to pay for a prompt of this size
IMAGE_BYTES = 6_000  # what an image counts as in a prompt
SEARCH_BYTES = 30_000  # and the pages that one hosted search adds
BYTES_PER_TOKEN = 3  # for a call that the server never counted; prose has about 4
TOKENS_PER_SECOND = 200  # for a call whose process died, or had fallen behind in reading it


@dataclass(frozen=True, slots=True)
class Caps:
    """In millionths of a dollar; or in tokens, if the model has no known price."""

    price: Price | None
    run: int
    day: int

    def cost(self, tokens_in: int, tokens_out: int, searches: int = 0) -> int:
        if self.price is None:
            return tokens_in + tokens_out
        return self.price.cost(tokens_in, tokens_out, searches=searches)

    def allowance(self, own: int | None) -> int:
        """What a run may spend for each grant, given its channel's own cap."""
        return min(own or self.run, self.run)

    def spent(self, micros: int, tokens: int) -> int:
        return tokens if self.price is None else micros


@dataclass(frozen=True, slots=True)
class Payer:
    run_id: int
    purpose: str
    urgent: bool = False  # a review: people may be waiting for it
    last: bool = False  # the wrap-up, which may spend what was held back


class CapReached(Exception):
    def __init__(self, *, daily: bool) -> None:
        self.daily = daily


@dataclass(slots=True)
class Call:
    entry: ledger.Entry | None = None
    allowance: int = 0
    squeezed: CapReached | None = None  # the cap that left it less than it wanted
    usage: Usage = field(default_factory=lambda: Usage(refused=True))


@dataclass(frozen=True, slots=True)
class _Need:
    bytes_in: int
    searches: int
    most: int  # output tokens
    whole: bool


def size(request: Request) -> int:
    """Bytes of input, which no count of its tokens can exceed."""
    total = 200 + request.searches * SEARCH_BYTES
    for message in request.messages:
        total += 20 + len(message.text.encode()) + len(message.images) * IMAGE_BYTES
        total += sum(len(call.name) + len(call.arguments.encode()) for call in message.tool_calls)
        total += sum(len(json.dumps(item)) for item in message.reasoning)
    total += sum(tool.size for tool in request.tools)
    return total + (request.schema.size if request.schema else 0)


class Budget:
    def __init__(self, database: Database, model: str, caps: Caps, parallel_tasks: int) -> None:
        self.caps = caps
        self.watchers: list[Callable[[int], None]] = []  # hear which run has been charged
        self._database = database
        self._model = model
        self._calls_at_once = parallel_tasks + 1
        self._settled: dict[int | None, asyncio.Event] = {}  # by run; None stands for any

    @contextlib.asynccontextmanager
    async def call(
        self, payer: Payer, request: Request, most: int, *, whole: bool = False
    ) -> AsyncIterator[Call]:
        """Reserve up to `most` output tokens: all of them if `whole`, or else a fair share."""
        call = Call()
        need = _Need(size(request), request.searches, most, whole)

        def reserve(connection: Connection) -> CapReached | None:
            return self._reserve(connection, call, payer, need)

        try:
            while short := await self._database.run(reserve, urgent=request.steered):
                event = self._settled.setdefault(
                    None if short.daily else payer.run_id, asyncio.Event()
                )
                with contextlib.suppress(TimeoutError):  # another process may be the one to settle
                    async with asyncio.timeout(1):  # `wait_for` can swallow a stop's cancellation
                        await event.wait()
            call.usage = Usage()
            yield call
        finally:
            # Not awaited: a cancelled job must be charged too. Later commits queue behind it.
            settled = self._database.run(lambda c: self._settle(c, call), patient=True)
            settled.add_done_callback(lambda _: self._announce(payer.run_id))

    async def settle_abandoned(
        self, before: float, died_at: float, of: tuple[int, str] | None = None
    ) -> None:
        """Charge the calls of a process that died, for as long as they can have run."""

        def work(connection: Connection) -> None:
            for entry in ledger.open_calls(connection, before, of):
                seconds = max(0, died_at - entry.started_at)
                written = min(entry.allowance, int(seconds * TOKENS_PER_SECOND))
                self._settle(connection, Call(entry, usage=Usage(tokens_out=written)))

        await self._database.run(work, patient=of is not None)

    def _reserve(
        self, connection: Connection, call: Call, payer: Payer, need: _Need
    ) -> CapReached | None:
        """Returns the cap to wait on, and raises the one that no waiting will get past."""
        now, caps = time.time(), self.caps
        today = time.strftime("%Y-%m-%d", time.gmtime(now))
        grants, own, run, day = ledger.accounts(connection, payer.run_id, today)
        bytes_in, searches, allowance, squeezed = need.bytes_in, need.searches, need.most, None
        usable = min(caps.allowance(own), caps.day)
        wrap_up = min(caps.cost(WRAP_UP_BYTES, SMALLEST_ALLOWANCE), usable // 3)
        held_back = max(int(usable * HELD_BACK), wrap_up)
        # A wrap-up has no second chance, so a long prompt must not crowd out its answer.
        least = max(SMALLEST_ALLOWANCE, min(bytes_in // 20, SHARED_ALLOWANCE) if payer.last else 0)
        if not (need.whole or payer.urgent):
            share = self._affordable((usable - held_back) // self._calls_at_once, 0, 0, allowance)
            allowance = min(allowance, max(share, SHARED_ALLOWANCE))
        # What it goes ahead with, where waiting might bring more.
        enough = min(allowance, SHARED_ALLOWANCE) if payer.urgent and not need.whole else allowance
        for daily, account, cap in (
            (False, run, caps.allowance(own) * grants),
            (True, day, caps.day),
        ):
            left = cap - caps.spent(account.micros, account.tokens) - account.reserved
            left -= 0 if payer.last else held_back
            if account.reserved and not payer.urgent:
                left -= caps.cost(bytes_in, SHARED_ALLOWANCE)  # so that a steer can be heard
            fits = self._affordable(left, bytes_in, searches, allowance)
            if fits == allowance:
                continue
            if account.reserved:
                if fits < enough:
                    return CapReached(daily=daily)
            elif fits < least:
                raise CapReached(daily=daily)
            else:
                squeezed = CapReached(daily=daily)
            allowance = fits
        call.allowance, call.squeezed = allowance, squeezed
        call.entry = ledger.Entry(
            uuid.uuid4().hex,
            payer.run_id,
            today,
            payer.purpose,
            self._model,
            now,
            caps.cost(bytes_in, allowance, searches),
            allowance,
            bytes_in // BYTES_PER_TOKEN,
        )
        ledger.reserve(connection, call.entry)
        return None

    def _affordable(self, amount: int, tokens_in: int, searches: int, most: int) -> int:
        """The most output tokens, up to `most`, that `amount` pays for; -1 if not the input."""
        if self.caps.cost(tokens_in, most, searches) <= amount:
            return most
        outputs = range(most + 1)
        return (
            bisect.bisect(outputs, amount, key=lambda n: self.caps.cost(tokens_in, n, searches)) - 1
        )

    def _settle(self, connection: Connection, call: Call) -> None:
        if not (entry := call.entry):
            return
        usage, tokens_in, tokens_out, micros = call.usage, 0, 0, 0
        if not usage.refused:
            tokens_in = entry.tokens_in if usage.tokens_in is None else usage.tokens_in
            unread = int(usage.behind * TOKENS_PER_SECOND)
            received = min(entry.allowance, usage.received // BYTES_PER_TOKEN + unread)
            tokens_out = received if usage.tokens_out is None else usage.tokens_out
            if price := self.caps.price:
                micros = price.cost(tokens_in, tokens_out, usage.tokens_cached, usage.searches)
        ledger.settle(connection, entry, tokens_in, tokens_out, micros, time.time())

    def _announce(self, run_id: int) -> None:
        for key in (run_id, None):
            if event := self._settled.pop(key, None):
                event.set()
        for watcher in self.watchers:
            watcher(run_id)
