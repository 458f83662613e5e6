"""What a thread shows when the model, or memory, fails."""

import pytest
from aiohttp import web

from agents.model import caller
from agents.runs import jobs
from tests.standins.openai import Reply
from tests.standins.script import Task
from tests.world import OPENAI_KEY, until


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", (0.01,) * 5)


def refusal(status, code, **headers):
    error = {"message": f"{code} for {OPENAI_KEY}", "code": code}
    return Reply(error=web.json_response({"error": error}, status=status, headers=headers))


async def test_faults_that_pass_leave_no_trace(world):
    await world.start()
    script = world.script([Task("a")])
    for label in ("plan", "a"):
        broken = [
            Reply("Half a reply", fault=fault, seconds=0) for fault in ("500", "cut", "reset")
        ]
        script.fails(label, refusal(429, "rate_limit", **{"Retry-After": "0"}), *broken)
    script.fails("plan", Reply("1. Not JSON", seconds=0))
    run = world.post(script)
    await run.answered()
    assert len(run.replies) == 3 and "Half" not in run.text


@pytest.mark.parametrize(
    ("status", "code", "label", "cause"),
    [
        (429, "insufficient_quota", "a", "no credit"),
        (401, "invalid_api_key", "plan", "OPENAI_API_KEY"),
        (404, "model_not_found", "plan", "TASKTHREAD_MODEL"),
        (400, "content_filter", "plan", "content filter"),
    ],
)
async def test_a_fault_that_needs_a_person_pauses_until_resume(world, status, code, label, cause):
    await world.start()
    script = world.script([Task("a")])
    script.fails(label, refusal(status, code))
    run = world.post(script)
    assert "resume" in await run.says(cause)
    await run.shows("Paused")
    assert len(script.calls_for(label)) == 1
    await run.click("Resume")
    await run.answered()
    run.assert_posted_once()


async def test_a_task_that_keeps_failing_is_reported_to_the_thread_and_the_planner(world):
    await world.start()
    script = world.script([Task("a")])
    script.fails("a", *[Reply(fault="500")] * 6)
    script.plans({"add": [script.entry(Task("a"))]}, {"answer": "No luck", "outcome": "failed"})
    run = world.post(script)
    assert "✗" in await run.says("The model server failed")
    assert "Not achieved" in await run.says("No luck")
    assert "The model server failed" in script.calls[-1].text


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(fault="500"), "The model server failed"),
        (Reply("1. Not JSON", seconds=0), "Paused"),
        (Reply("{}", seconds=0), "No answer"),
    ],
)
async def test_a_planner_that_never_plans_ends_in_a_reply(world, monkeypatch, reply, words):
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)
    await world.start()
    run = world.post(world.script(interfere=lambda call, _: reply))
    assert "resume" in await run.says(words)


async def test_a_prompt_that_outgrows_the_window_is_shrunk(world):
    def small_window(call, reply):
        return Reply(fault="overflow") if len(call.text) > 12_000 else reply

    world.slack.limits = False
    await world.start()
    tasks = [Task("a", result="many words " * 3_000), Task("b", needs=("a",))]
    run = world.post(world.script(tasks, interfere=small_window))
    await run.answered()
    assert run.text.count("many") == 3_000


async def test_an_outage_of_memory_holds_up_no_run_and_its_writes_follow(world):
    world.pinecone.down = True
    await world.start(pinecone=True)
    await world.post([Task("a")]).answered()
    world.pinecone.down = False
    await world.restart(pinecone=True)
    await until(lambda: len(world.pinecone.namespaces["T1-C1"]) == 2, "both are written")
