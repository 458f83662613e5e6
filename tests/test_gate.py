import asyncio

from agents.gate import Gate


async def order_of_turns(gate, arrivals, meanwhile=lambda tasks: None):
    order = []

    async def take_turn(owner):
        async with gate.turn(owner, urgent=owner == "!", first=owner == "1"):
            order.append(owner)
            await asyncio.sleep(0)

    async with gate.turn("first"):
        tasks = [asyncio.create_task(take_turn(owner)) for owner in arrivals]
        await asyncio.sleep(0)
        meanwhile(tasks)
    await asyncio.wait(tasks)
    assert gate.in_use == 0
    return "".join(order)


async def test_owners_take_turns_and_the_urgent_go_first():
    assert await order_of_turns(Gate(1), "aaaabbc!1") == "1!abcabaa"


async def test_a_hurried_owner_goes_first():
    gate = Gate(1)
    assert await order_of_turns(gate, "aabb", lambda _: gate.hurry("b")) == "bbaa"


async def test_one_who_gives_up_waiting_takes_no_place():
    assert await order_of_turns(Gate(1), "abc", lambda tasks: tasks[0].cancel()) == "bc"


async def test_one_who_is_cancelled_just_as_it_is_admitted_gives_its_place_back():
    gate = Gate(1)
    async with gate.turn("first"):
        late = asyncio.create_task(gate.turn("late").__aenter__())
        await asyncio.sleep(0)
    assert gate.in_use == 1
    late.cancel()
    await asyncio.wait([late])
    assert gate.in_use == 0


async def test_a_narrowed_gate_keeps_its_other_places_for_the_urgent():
    gate = Gate(3)
    gate.narrow(1)
    async with gate.turn("a"):
        waiting = asyncio.create_task(gate.turn("b").__aenter__())
        async with gate.turn("c", urgent=True):
            await asyncio.sleep(0)
            assert gate.in_use == 2 and not waiting.done()
        waiting.cancel()
