"""More work than the process can do at once."""

import asyncio
import contextlib
import gc
import json
import threading
import weakref

import pytest

from agents.runs.lines import AT_ONCE, Line, Lines
from bot import garbage, wiring
from bot.receiving import Frames
from tests.standins.script import Steer, Task
from tests.world import until


async def order_of_turns(arrivals, meanwhile=lambda tasks: None):
    lines, order = Lines(1), []

    async def take_turn(name, line, run_id):
        async with lines.turn(line, run_id):
            order.append(name)
            await asyncio.sleep(0)

    async with lines.turn(Line.JOBS):
        tasks = [asyncio.create_task(take_turn(*arrival)) for arrival in arrivals]
        await asyncio.sleep(0)
        order.append("|")
    meanwhile(tasks)
    await asyncio.wait(tasks)
    return "".join(order)


async def test_a_stop_does_not_wait_and_then_people_and_older_runs_go_first():
    arrivals = [
        ("f", Line.SPARE, 1),
        ("d", Line.JOBS, 3),
        ("e", Line.JOBS, 3),
        ("c", Line.JOBS, 2),
        ("b", Line.OPENING, 9),
        ("a", Line.NONE, 9),
    ]
    assert await order_of_turns(arrivals) == "a|bcdef"


async def test_who_is_cancelled_while_waiting_or_as_it_is_admitted_keeps_no_place():
    def cancel_two(tasks):
        tasks[0].cancel()
        tasks[1].cancel()

    assert await order_of_turns([(name, Line.JOBS, 1) for name in "abc"], cancel_two) == "|c"


@pytest.fixture
async def engine(world, monkeypatch):
    engines, build = [], wiring.Engine
    monkeypatch.setattr(wiring, "Engine", lambda *a: engines.append(build(*a)) or engines[0])
    await world.start()
    return engines[0]


@contextlib.asynccontextmanager
async def no_turns(engine):
    async with contextlib.AsyncExitStack() as turns:
        for _ in range(AT_ONCE):
            await turns.enter_async_context(engine.lines.turn(Line.JOBS))
        yield


async def test_a_run_is_steered_and_stopped_while_no_other_work_gets_a_turn(world, engine):
    run = await world.under_way()
    async with no_turns(engine):
        later = world.post([Task("a")], channel="C2")
        file = world.slack.attach("notes.txt", b"Notes")
        run.reply(run.steering(Steer(drop=["b"])), subtype="file_share", files=[file])
        await run.says("Plan changed")
        world.slack.react("octagonal_sign", run.channel, run.ts)
        await run.says("Stopped")
        await until(lambda: run.script.calls_for("a")[0].ended, "the call is closed")
        assert not later.replies
    await later.answered()


async def test_a_stop_is_answered_though_a_result_waits_its_turn_and_slack_fails(world, engine):
    run = await world.under_way()
    async with no_turns(engine):
        changed = asyncio.Event()
        engine.watchers.append(lambda change: changed.set())
        run.release()
        await changed.wait()
        world.slack.faults["chat.postMessage"].append("500")
        world.slack.react("octagonal_sign", run.channel, run.ts)
        await run.says("Stopped")
    run.assert_posted_once("a")


async def test_a_steer_is_heard_before_the_database_has_worked_off_its_backlog(world, engine):
    run, heard = await world.under_way(), threading.Event()
    backlog = [engine.database.run(lambda _: heard.wait(0.02)) for _ in range(2_000)]
    try:
        run.steer(Steer(drop=["b"]))
        await run.working_on("plan", times=2)
        assert not backlog[-1].done()
    finally:
        heard.set()
    await run.says("Plan changed")


async def test_a_steer_is_heard_while_other_runs_plans_want_every_model_call(world):
    world.slack.limits = False
    await world.start(max_model_calls=32)
    run = await world.under_way()
    crowd = [world.post(world.script(held={"plan"}), channel="C2") for _ in range(40)]
    await until(lambda: sum(bool(other.script.calls) for other in crowd) >= 30, "a full gate")
    run.steer(Steer(drop=["b"]))
    await run.says("Plan changed")


async def test_cycles_are_collected_once_the_process_is_quiet(monkeypatch):
    class Knot:
        def __init__(self):
            self.other_end = self

    usual, collector = gc.get_threshold(), garbage.Collector()
    try:
        garbage.put_off()
        knots = [weakref.ref(Knot()) for _ in range(2 * garbage.WORTHWHILE)]
        monkeypatch.setattr(garbage, "QUIET", 0)
        await collector.check()
        assert all(knot() for knot in knots)
        monkeypatch.setattr(garbage, "QUIET", 100)
        await collector.check()
        assert not any(knot() for knot in knots)
    finally:
        gc.set_threshold(*usual)
        gc.unfreeze()


async def test_what_may_be_a_stop_is_parsed_before_a_flood_of_objectives():
    frames = Frames()
    flood = [json.dumps({"event": {"type": "message", "ts": n}}) for n in range(100)]
    stops = ['{"event": {"type": "reaction_added"}}', '{"event": {"thread_ts": "1"}}']
    for frame in (*flood, *stops):
        await frames.put(frame)
    assert [await frames.get() for _ in range(102)] == stops + flood
