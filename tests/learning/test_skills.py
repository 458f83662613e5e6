"""Skills: what is drawn, when, at whose cost, and what later runs get."""

import json
from dataclasses import replace

import pytest

from agents.skills import Call, proof
from tests.learning.ways import TOPIC, WORKED, at_rest, done, offered, skill, sql
from tests.memory_world import refusal
from tests.standins.openai import Reply
from tests.standins.script import Steer, Task
from tests.world import until

WORK = Task("a", calls=[WORKED])


def ending(outcome):
    def interfere(call, reply):
        return replace(reply, text=reply.text.replace('"achieved"', json.dumps(outcome)))

    return interfere


async def test_proven_skills_reach_related_runs_with_their_parts(world):
    await world.start()
    part = skill("SMALLER", "Unpack archives", "Tarballs arrive")
    drawn = [
        skill("PROVEN", builds_on=["unpack archives", "unknown"]),
        part,
        skill("FAILED", "Another", command="false"),
        skill("INVENTED", "A third", command="echo"),
    ]
    await done(world, Task("a", calls=[WORKED, ("shell", {"command": "false"})]), skills=drawn)
    calls = world.openai.embeddings
    run = world.post([Task("a", title=TOPIC, held=True)], TOPIC)
    await run.working_on("a")
    assert world.openai.embeddings == calls + 2
    for call in run.script.calls:
        assert "PROVEN" in call.text and "SMALLER" in call.text
        assert "FAILED" not in call.text and "INVENTED" not in call.text
    run.release()
    assert "PROVEN" not in await offered(world, "Suggest birthday poems")
    assert "PROVEN" not in await offered(world, channel="C2")


async def test_a_near_duplicate_replaces_its_twin_until_it_is_rejected(world):
    await world.start()
    await done(world, WORK, skills=[skill("Use OLDER")])
    second = await done(world, WORK, skills=[skill("Use NEWER", f"{TOPIC} quickly")])
    prompts = await offered(world)
    assert "NEWER" in prompts and "OLDER" not in prompts
    world.slack.react("-1", "C1", second.posts("ANS", 0)[0]["ts"])
    prompts = await offered(world)
    assert "OLDER" in prompts and "NEWER" not in prompts


async def test_a_skill_fades_in_tasks_and_runs_that_fail(world):
    await world.start()
    await done(world, WORK, skills=[skill("FADING")])
    script = world.script([Task("a", title=TOPIC), Task("b", title=f"{TOPIC} again")])
    for key in "ab":
        script.fails(key, Reply(error=refusal(400, "No")))
    world.post(script, TOPIC)
    await until(lambda: sql(world, "SELECT 1 FROM memories WHERE strikes = 2"), "two strikes")
    run = await done(world, Task("a", title=TOPIC), interfere=ending("failed"))
    assert "FADING" in run.prompts
    assert "FADING" not in await offered(world)


async def test_only_success_with_tools_is_studied(world):
    await world.start()
    await done(world, Task("a"))
    await done(world, Task("a", calls=[("shell", {"command": "false"})]))
    await done(world, WORK, interfere=ending("partial"))
    stopped = world.post([WORK, Task("b", needs=("a",), held=True)])
    await stopped.working_on("b")
    stopped.reply("stop")
    await at_rest(world)
    assert not [call for call in world.openai.calls if call.schema == "skills"]


@pytest.mark.parametrize("how", ["stop", "reopen"])
async def test_drawing_is_off_the_clock_and_can_be_cancelled(world, how):
    await world.start()
    run = world.post(world.script([WORK], skills=[skill("LATE")], held={"skills"}), TOPIC)
    call = await run.working_on("skills")
    [(seconds,)] = sql(world, "SELECT busy_seconds FROM runs")
    if how == "stop":
        run.reply("stop")
        await at_rest(world)
        assert sql(world, "SELECT busy_seconds FROM runs") == [(seconds,)]
    else:
        run.steer(Steer(add=[Task("b", held=True)]))
        await run.working_on("b")
    await until(lambda: call.ended, "the call is closed")
    assert not call.completed and not sql(world, "SELECT 1 FROM memories WHERE kind = 'skill'")


async def test_drawing_goes_on_after_a_restart_with_its_own_model_and_price(world):
    await world.start(skills_model="gpt-4o-mini")
    run = world.post(world.script([WORK], skills=[skill("KEPT")], held={"skills"}), TOPIC)
    await run.working_on("skills")
    await world.stop()
    run.release()
    await world.start(skills_model="gpt-4o-mini")
    call = await run.working_on("skills", 2)
    assert "KEPT" in await offered(world) and call.body["model"] == "gpt-4o-mini"
    paid = "SELECT micros FROM calls WHERE purpose = 'skills' ORDER BY started_at DESC"
    assert sql(world, paid)[0][0] == pytest.approx(
        0.15 * call.tokens_in + 0.6 * call.tokens_out, abs=2
    )


@pytest.mark.parametrize("fault", ["budget", "quota", "prose"])
async def test_a_failure_to_draw_is_silent(world, fault):
    def interfere(call, reply):
        if call.label == "skills":
            return replace(reply, text="No.", fault="quota" if fault == "quota" else None)
        spends = fault == "budget" and "ANS" in reply.text
        return replace(reply, tokens=100_000) if spends else reply

    await world.start(max_usd=0.1)
    long = Task("a", calls=[("shell", {"command": f"echo {c * 1200}"}) for c in "abc"])
    run = await done(world, long, skills=[skill("NEVER")], interfere=interfere)
    assert len(run.replies) == 3 and sql(world, "SELECT hold FROM runs") == [(None,)]
    assert len(run.script.calls_for("skills")) == (fault != "budget")


@pytest.mark.parametrize(
    ("claim", "number"),
    [
        ("`echo  worked`", 0),
        ('shell(command="echo worked")', 0),
        ("#1", 0),
        ("add_vat(net=250)", 2),
        ("add_vat", 2),
        ("echo `date`", 3),
        ('add_vat {"net": -250}', None),
        ("read_file(path='a.csv')", None),
        *((claim, None) for claim in ("", "echo", "shell", "false", "#0", "#2", "add_vat(net=1)")),
    ],
)
def test_proof_is_a_call_that_succeeded(claim, number):
    calls = [
        Call("a", "shell", "echo worked", "", True),
        Call("a", "shell", "false", "", False),
        Call("a", "add_vat", 'add_vat {"net": 250}', "", True),
        Call("a", "shell", "echo `date`", "", True),
        Call("a", "add_vat", 'add_vat {"net": -250}', "", False),
        Call("a", "read_file", 'read_file {"path": "a.csv"}', "", False),
        Call("a", "read_file", 'read_file {"path": "old/a.csv"}', "", True),
    ]
    assert proof(claim, calls) == (None if number is None else calls[number])
