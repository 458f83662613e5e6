"""Who may give work, how much of it, and what the log keeps."""

import json
from functools import partial

import pytest

from agents.runs.run import Limits
from bot import wiring
from tests.standins.openai import Reply
from tests.standins.script import Task
from tests.world import until


async def whispers(world, number):
    await until(lambda: len(world.slack.private) >= number, f"{number} private replies")
    return [message["text"] for message in world.slack.private]


@pytest.mark.parametrize("user", ["UGUEST", "UOUT"])
async def test_guests_and_outsiders_are_refused_privately_and_never_heard(world, user):
    await world.start()
    run = await world.under_way(text="<@UBOT> look", channel="CSHARED")
    theirs = [world.post(text="<@UBOT> intrude", channel=c, user=user) for c in ("CSHARED", "D2")]
    run.reply("pause", user)
    await run.click("Pause", user)
    reply = run.reply("intrude", user)
    assert all("full members" in text for text in await whispers(world, 5))
    world.slack.edit("CSHARED", reply, "intrude again")
    stop = run.reply("stop", user)
    await run.says("Stopped")
    world.slack.edit("CSHARED", stop, "intrude")
    run.reply("resume", user)
    await whispers(world, 7)
    await world.restart()
    await world.settle()
    assert len(run.replies) == 2 and not any(other.replies for other in theirs)
    run.reply("resume")
    run.release()
    await run.answered()
    assert not any("intrude" in call.text for call in world.openai.calls)
    assert [message["user"] for message in world.slack.private] == [user] * 7


async def test_a_setting_lets_a_guest_in(world):
    await world.start(allowed_users="U7, UGUEST")
    await world.post(user="UGUEST").answered()


async def test_input_past_a_limit_is_refused_politely(world, monkeypatch):
    monkeypatch.setattr(wiring, "Limits", partial(Limits, steers=1))
    await world.start()
    long = world.post(text="word " * 9_000)
    assert "40,000" in (await whispers(world, 1))[-1]
    run = await world.under_way()
    run.reply("One")
    await run.says("Noted")
    run.reply("Two")
    assert "my limit" in (await whispers(world, 2))[-1]
    run.reply("stop")
    await run.says("Stopped")
    assert not long.replies and "Two" not in run.prompts


@pytest.mark.sqlite  # slow on PostgreSQL, where it shows nothing more
async def test_one_person_may_have_200_runs_at_a_time(world):
    await world.start()
    runs = [world.post(world.script(held={"plan"})) for _ in range(201)]
    [refusal] = await whispers(world, 1)
    assert "200 runs" in refusal
    await world.post(channel="C2", user="U2").shows("Planning")
    await runs[0].shows("Planning")
    assert len(world.slack.private) == 1


async def test_the_log_is_json_with_run_ids_and_no_message_text(world):
    await world.start()
    world.slack.faults["chat.postMessage"] += ["500", "invalid_blocks"]
    world.slack.faults["users.info"].append("org_login_required")
    script = world.script([Task("a", title="zebra", result="zebra")], answer="zebra")
    script.fails("plan", Reply("zebra", seconds=0))
    script.fails("a", Reply(fault="quota"))
    run = world.post(script, "zebra")
    await run.says("no credit")
    run.reply("resume")
    await run.answered()
    lines = [json.loads(line) for line in world.log.splitlines()]
    assert all({"event", "level", "timestamp"} <= line.keys() for line in lines)
    about_the_run = [line for line in lines if "credit" in line["event"] or "state" in line]
    assert len(about_the_run) > 3 and all(line["run"] == 1 for line in about_the_run)
    assert "zebra" not in world.log
