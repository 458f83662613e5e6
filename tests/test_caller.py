import asyncio

import pytest

from agents import prompts
from agents.model import caller as caller_module
from agents.model import errors
from agents.model.budget import ALLOWANCE, SHARED_ALLOWANCE, CapReached, Payer, size
from agents.model.caller import Caller
from agents.model.calls import Message, Request
from tests.test_budget import DOLLAR, books  # noqa: F401

TASK, WRAP_UP = Payer(1, "task"), Payer(1, "review", urgent=True, last=True)
RULES = 4_000  # bytes of a prompt that cannot shrink


def build(room):
    results = "".join(prompts.quote("word " * 4_000, room) for _ in range(10))
    return Request((Message("system", "r" * RULES), Message("user", results)))


def brief(room):
    return Request((Message("user", "Do it."),))


class Model:
    """Fails as `fault` says, given the number of the call, its size and its allowance."""

    def __init__(self, fault=lambda number, size, allowance: None):
        self.fault, self.calls = fault, []

    async def complete(self, request, allowance, usage):
        self.calls.append((request, allowance))
        if error := self.fault(len(self.calls), size(request), allowance):
            usage.refused = not isinstance(error, errors.CutOff)
            usage.tokens_out = allowance
            raise error
        return Message("assistant", "Done.")


@pytest.fixture
def ask(books):  # noqa: F811
    def ask(model, build=brief, payer=TASK, cap=2 * DOLLAR):
        return Caller(model, books.budget(cap), 64).ask(payer, build)

    return ask


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the caller has asked to sleep, which pass at once."""
    asked, sleep = [], asyncio.sleep

    def no_wait(seconds):
        asked.extend([seconds] if seconds else [])
        return sleep(0)

    monkeypatch.setattr(caller_module.asyncio, "sleep", no_wait)
    return asked


@pytest.mark.parametrize("window", [5_500, 8_000, 30_000, 150_000])
async def test_a_prompt_shrinks_to_any_window_and_keeps_what_fits(ask, window):
    model = Model(lambda _, size, allowance: size > window and errors.Overflow())
    await ask(model, build)
    assert (window - RULES) / 3 < size(model.calls[-1][0]) - RULES <= window - RULES


async def test_a_window_that_nothing_fits_is_an_error(ask):
    with pytest.raises(errors.Overflow):
        await ask(Model(lambda *_: errors.Overflow()), build)


async def test_the_allowance_falls_to_what_the_server_grants(ask):
    model = Model(lambda _, size, allowance: allowance > 4_096 and errors.AllowanceTooLarge())
    await ask(model)
    assert model.calls[-1][1] == 4_000


async def test_a_cut_off_reply_gets_more_room_then_is_asked_to_be_shorter_then_fails(ask):
    model = Model(lambda *_: errors.CutOff())
    with pytest.raises(errors.CutOff):
        await ask(model, cap=DOLLAR)
    tries = [(allowance == ALLOWANCE, len(request.messages)) for request, allowance in model.calls]
    assert tries == [(False, 1), (True, 1), (True, 2)]


async def test_a_reply_that_the_cap_cut_off_pauses_within_the_cap(ask, books):  # noqa: F811
    with pytest.raises(CapReached):
        await ask(Model(lambda *_: errors.CutOff()), cap=DOLLAR // 10)
    assert (await books.accounts())[0].micros <= DOLLAR // 10


@pytest.mark.parametrize("cap", range(600_000, 760_000, 20_000))
async def test_a_wrap_up_shrinks_its_prompt_to_leave_room_for_an_answer(ask, books, cap):  # noqa: F811
    await books.change_runs(micros=cap * 85 // 100)
    await ask(model := Model(), build, WRAP_UP, cap)
    request, allowance = model.calls[-1]
    assert allowance >= min(SHARED_ALLOWANCE, size(request) // 20) > 1_000


async def test_an_outage_is_tried_again_with_longer_waits_and_then_reported(ask, waits):
    with pytest.raises(errors.Unavailable):
        await ask(model := Model(lambda *_: errors.Unavailable()))
    assert len(model.calls) == 6 and waits == sorted(waits)


@pytest.mark.parametrize(("retry_after", "calls"), [(10, 6), (60, 1)])
async def test_every_retry_after_is_obeyed_and_a_long_one_reported(ask, waits, retry_after, calls):
    with pytest.raises(errors.RateLimited):
        await ask(model := Model(lambda *_: errors.RateLimited("Slow down.", retry_after)))
    assert len(model.calls) == len(waits) == calls and min(waits) >= retry_after


@pytest.mark.parametrize("urgent", [False, True])
async def test_a_429_lowers_the_calls_at_once(books, urgent):  # noqa: F811
    class Crowded:
        """Refuses the first sixteen calls once all have come, and counts the later ones."""

        def __init__(self):
            self.refusals, self.barrier, self.open, self.most = 16, asyncio.Barrier(16), 0, 0

        async def complete(self, request, allowance, usage):
            if self.refusals:
                self.refusals -= 1
                await self.barrier.wait()
                raise errors.RateLimited("Slow down.")
            self.open += 1
            self.most = max(self.most, self.open)
            await books.accounts()
            self.open -= 1

    caller = Caller(model := Crowded(), books.budget(20 * DOLLAR), 64)
    await asyncio.gather(*(caller.ask(Payer(1, "call", urgent), brief) for _ in range(16)))
    assert 0 < model.most <= 8


async def test_runs_share_the_calls_fairly(books):  # noqa: F811
    caller, order = Caller(Model(), books.budget(), 1), []

    async def call(run):
        await caller.ask(Payer(run, "task"), brief)
        order.append(run)

    await asyncio.gather(*map(call, (1, 1, 1, 1, 1, 2, 2, 3)))
    assert order == [1, 1, 2, 3, 1, 2, 1, 1]
