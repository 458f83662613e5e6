"""Gets a whole reply from a model: in turn, within budget, and despite faults that pass."""

import asyncio
import copy
import random
from collections.abc import Callable
from dataclasses import replace

from agents import prompts
from agents.gate import Gate
from agents.model import errors
from agents.model.budget import ALLOWANCE, SMALLEST_ALLOWANCE, Budget, CapReached, Payer, size
from agents.model.calls import Message, Model, Request

ROOM = 60_000  # characters for each quoted text, to begin with
SMALLEST_ROOM = 40
LARGEST_PROMPT = 300_000  # bytes; more would spend a run's budget on one call
BACKOFF_SECONDS = (0.5, 1, 2, 4, 8)
LONGEST_RETRY_AFTER = 120
NOTICEABLE_SECONDS = 30  # after a wait this long, people are told before the next try
RECOVERY_SECONDS = 10


class Caller:
    def __init__(self, model: Model, budget: Budget, max_calls: int) -> None:
        self._model = model
        self._budget = budget
        self._gate = Gate(max_calls, kept=max_calls // 32)
        self._widest = max_calls - max_calls // 16  # the rest keeps the planner able to listen
        self._recovery: asyncio.TimerHandle | None = None
        self._set_places(self._widest)

    def using(self, model: Model, budget: Budget) -> "Caller":
        """A caller of another model, whose calls take their turns with this one's."""
        other = copy.copy(self)
        other._model, other._budget = model, budget
        other._slow_down = self._slow_down  # type: ignore[method-assign]
        return other

    async def ask(self, payer: Payer, build: Callable[[int], Request]) -> Message:
        """`build` makes the request, given the room that each quoted text may take."""
        prompt = _Prompt(build)
        backoff = iter(BACKOFF_SECONDS)
        most, cut_offs, urgent = ALLOWANCE, 0, payer.urgent
        steered = prompt.request.steered
        while True:
            try:
                async with (
                    self._gate.turn(payer.run_id, urgent=urgent, first=urgent and steered),
                    self._budget.call(payer, prompt.request, most, whole=cut_offs > 0) as call,
                ):
                    return await self._model.complete(prompt.request, call.allowance, call.usage)
            except errors.Unavailable as error:
                seconds = step = next(backoff, 0)
                if isinstance(error, errors.RateLimited):
                    self._slow_down()
                    urgent = False  # or a crowd of reviews would come back all at once
                    seconds = max(seconds, min(error.retry_after or 0, LONGEST_RETRY_AFTER))
                await asyncio.sleep(seconds * random.uniform(1, 1.2))
                if not step or seconds >= NOTICEABLE_SECONDS:
                    raise
            except errors.AllowanceTooLarge:
                if (most := call.allowance // 2) < SMALLEST_ALLOWANCE:
                    most = SMALLEST_ALLOWANCE
                    if not prompt.shrink():
                        raise
            except errors.Overflow:
                if not prompt.shrink():
                    raise
            except errors.CutOff:
                if call.squeezed and not payer.last:
                    raise call.squeezed from None
                if (cut_offs := cut_offs + 1) > 2:
                    raise
                if call.allowance >= most or cut_offs > 1:
                    prompt.ask_for_less()
            except CapReached:
                if not (payer.last and prompt.shrink()):
                    raise

    def _slow_down(self) -> None:
        """Halve the calls at once; they grow again with each while without a refusal."""
        self._set_places(min(self._places, max(1, (self._gate.in_use + 1) // 2)))

    def _set_places(self, places: int) -> None:
        self._places = min(places, self._widest)
        self._gate.narrow(self._places)
        if self._recovery:
            self._recovery.cancel()
        if self._places < self._widest:
            loop = asyncio.get_running_loop()
            self._recovery = loop.call_later(RECOVERY_SECONDS, self._set_places, places * 4)


class _Prompt:
    def __init__(self, build: Callable[[int], Request]) -> None:
        self._build = build
        self._room = ROOM
        self._extra: tuple[Message, ...] = ()
        self.request = self._with_room(ROOM)
        self._fit(LARGEST_PROMPT)

    def shrink(self) -> bool:
        """False if it is as small as it can be."""
        before, fixed = size(self.request), size(self._with_room(SMALLEST_ROOM))
        self._fit(fixed + (before - fixed) * 6 // 10)
        return size(self.request) < before

    def ask_for_less(self) -> None:
        self._extra = (Message("user", prompts.render("cut_off")),)
        self.request = self._with_room(self._room)

    def _fit(self, most: int) -> None:
        while size(self.request) > most and self._room > SMALLEST_ROOM:
            self._room = self._room * 2 // 3
            self.request = self._with_room(self._room)

    def _with_room(self, room: int) -> Request:
        request = self._build(room)
        return replace(request, messages=request.messages + self._extra)
