import asyncio
import contextlib
import random
import time

import pytest
from sqlalchemy import select, update

from agents.model.budget import ALLOWANCE, SHARED_ALLOWANCE, Budget, CapReached, Caps, Payer, size
from agents.model.calls import Message, Request
from agents.model.prices import Price, Rates
from agents.runs import store
from agents.runs.run import Run
from agents.runs.tables import days, runs

PRICE = Price((Rates(2_000_000, 10_000_000, 200_000),))  # 2 and 10 millionths for a token
DOLLAR = 1_000_000


def prompt(length):
    return Request((Message("user", "x" * length),))


REQUEST = prompt(3_000)


class Books:
    """Three runs, numbered from 1, and what they have been charged."""

    def __init__(self, sql):
        self.sql = sql

    def budget(self, run=2 * DOLLAR, day=50 * DOLLAR, price=PRICE):
        return Budget(self.sql, "model", Caps(price, run, day), parallel_tasks=8)

    async def accounts(self, table=runs):
        query = select(*table.c["micros", "tokens", "reserved"]).order_by(*table.primary_key)
        return await self.sql.run(lambda connection: connection.execute(query).all())

    async def change_runs(self, **values):
        await self.sql.run(lambda c: c.execute(update(runs).values(values)).rowcount)


@pytest.fixture
async def books(database):
    for thread in "123":
        run = Run(0, "C", thread, thread, "U", "An objective", 0)
        await database.run(lambda connection, run=run: store.create(connection, run))
    return Books(database)


async def spend(budget, payer, request=REQUEST):
    """A call that uses its worst case."""
    async with budget.call(payer, request, ALLOWANCE) as call:
        call.usage.tokens_in, call.usage.tokens_out = size(request), call.allowance
        await asyncio.sleep(0)
    return call


async def exhaust(budget, run_id):
    while True:
        try:
            await spend(budget, Payer(run_id, "task"))
        except CapReached as cap:
            return cap


@pytest.mark.parametrize("price", [PRICE, None])
@pytest.mark.parametrize("day", [150_000, 900_000])
async def test_caps_are_hard_under_parallel_and_aborted_calls(books, price, day):
    budget, rng = books.budget(100_000, day, price), random.Random(day)
    tasks = [asyncio.create_task(exhaust(budget, run)) for run in (1, 2, 3) for _ in range(8)]
    doomed = rng.sample(tasks, 8)
    budget.watchers.append(lambda run: doomed and doomed.pop().cancel())
    await asyncio.wait(tasks)
    assert any(task.result().daily for task in tasks if not task.cancelled()) == (day < 300_000)
    accounts, [today] = await books.accounts(), await books.accounts(days)
    spent = [budget.caps.spent(account.micros, account.tokens) for account in accounts]
    assert max(spent) <= 100_000
    assert 0.7 * min(day, 300_000) < sum(spent) == budget.caps.spent(*today[:2]) <= day
    assert today.reserved == 0 and bool(today.micros) == bool(price)


async def test_a_call_gets_the_whole_allowance_unless_parallel_calls_would_not_fit(books):
    assert (await spend(books.budget(), Payer(1, "task"))).allowance == ALLOWANCE
    shared = await spend(books.budget(DOLLAR // 2), Payer(2, "task"))
    assert SHARED_ALLOWANCE < shared.allowance < DOLLAR // 2 // 10 // 8


@pytest.mark.parametrize("cap", [70_000, 2 * DOLLAR])
async def test_enough_is_held_back_to_wrap_up(books, cap):
    budget = books.budget(cap)
    await exhaust(budget, 1)
    await spend(budget, Payer(1, "review", urgent=True, last=True), prompt(7_000))
    assert (await books.accounts())[0].micros <= cap


async def test_continue_grants_the_same_again_but_never_past_the_daily_cap(books):
    budget = books.budget(200_000, 500_000)
    for grants, daily, least in ((1, False, 150_000), (2, False, 350_000), (3, True, 450_000)):
        await books.change_runs(spend_grants=grants)
        assert (await exhaust(budget, 1)).daily is daily
        assert least < (await books.accounts())[0].micros <= min(grants * 200_000, 500_000)


async def test_a_channels_cap_can_only_lower_the_operators(books):
    for run, own, most in ((1, 100_000, 100_000), (2, 9 * DOLLAR, 200_000)):
        await books.change_runs(spend_cap=own)
        await exhaust(books.budget(200_000), run)
        assert most // 2 < (await books.accounts())[run - 1].micros <= most


@pytest.mark.parametrize(("behind", "tokens_out"), [(0, 100), (2, 500), (3_600, ALLOWANCE)])
async def test_an_aborted_call_is_charged_its_input_and_its_output(books, behind, tokens_out):
    with contextlib.suppress(asyncio.CancelledError):
        async with books.budget().call(Payer(1, "task"), REQUEST, ALLOWANCE) as call:
            call.usage.received, call.usage.behind = 300, behind
            raise asyncio.CancelledError
    tokens_in = size(REQUEST) // 3
    assert (await books.accounts())[0] == (
        2 * tokens_in + 10 * tokens_out,
        tokens_in + tokens_out,
        0,
    )


async def test_a_refused_call_costs_nothing_even_where_calls_have_a_fee(books):
    budget = books.budget(price=Price(PRICE.tiers, call=5_000))
    async with budget.call(Payer(1, "task"), REQUEST, ALLOWANCE) as call:
        call.usage.refused = True
    assert (await books.accounts())[0] == (0, 0, 0)


async def test_a_dead_process_is_charged_once_and_within_its_reservation(books):
    async with books.budget().call(Payer(1, "task"), REQUEST, ALLOWANCE):
        reserved = (await books.accounts())[0].reserved
        for _ in range(2):
            await books.budget().settle_abandoned(float("inf"), time.time() + 3_600)
        charged = (await books.accounts())[0]
    assert 10 * ALLOWANCE < charged.micros <= reserved and not charged.reserved
    assert (await books.accounts())[0] == charged


@pytest.mark.parametrize("turns", range(4))
async def test_a_call_that_is_stopped_just_as_its_wait_ends_is_never_made(books, turns):
    budget = books.budget(DOLLAR // 20)

    def stop(turns):
        asyncio.get_running_loop().call_soon(stop, turns - 1) if turns else waiting.cancel()

    async with budget.call(Payer(1, "task"), REQUEST, ALLOWANCE) as first:
        first.usage.refused = True
        waiting = asyncio.create_task(spend(budget, Payer(1, "task")))
        for _ in range(2):
            await books.accounts()
        budget.watchers.append(lambda run: stop(turns))
    await asyncio.wait([waiting])
    assert waiting.cancelled()
