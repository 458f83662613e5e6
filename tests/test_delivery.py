"""Replies reach their thread once, whole and inert, whatever Slack does."""

import json
import re

import pytest

from tests.standins.script import Task
from tests.standins.slack_rules import shown
from tests.world import until

HOSTILE = "<!channel> <@U2> <!subteam^S1> @here ![x](https://evil.example/x.png) *_`&<>"


@pytest.mark.parametrize("fault", ["429", "500", "lost", "internal_error", "invalid_blocks"])
async def test_each_reply_arrives_once_and_in_order(world, fault):
    await world.start()
    run = await world.under_way()
    world.slack.faults["chat.postMessage"].append(fault)
    world.slack.faults["chat.update"].append(fault)
    run.release()
    await run.answered()
    assert [run.posts("RES", key) for key in "ab"] == [[m] for m in run.replies[1:-1]]


async def test_a_post_in_doubt_is_looked_up_after_a_restart(world):
    await world.start()
    run = await world.under_way()
    world.slack.faults["chat.postMessage"].append("lost")
    world.slack.faults["conversations.replies"] += ["500"] * 100
    run.release()
    await run.posted("a")
    await world.stop()
    world.slack.faults.clear()
    await world.start()
    await run.answered()
    run.assert_posted_once()


async def test_work_goes_on_while_slack_is_down(world):
    await world.start()
    run = await world.under_way()
    world.slack.down = True
    run.release()
    await until(lambda: "b" in run.script.seen, "the planner sees the last result")
    world.slack.down = False
    await run.answered()
    run.assert_posted_once()


@pytest.mark.parametrize("fault", [None, "lost"])
async def test_a_post_that_lands_outside_its_deleted_thread_is_removed(world, fault):
    await world.start()
    run = await world.under_way()
    run.hold("b")
    with world.slack.withholding():
        for ts in (run.replies[0]["ts"], run.ts):
            world.slack.delete("C1", ts)
    world.slack.faults["chat.postMessage"].append(fault)
    run.release("a")
    await until(lambda: '"stopped"' in world.log, "the run stops")
    assert not world.slack.channels["C1"]


@pytest.mark.parametrize(
    ("error", "why"), [("is_archived", "archived"), ("not_in_channel", "removed")]
)
async def test_a_channel_that_is_closed_stops_the_run_and_its_owner_is_told(world, error, why):
    await world.start()
    run = await world.under_way()
    run.hold("b")
    world.slack.barred["C1"] = error
    run.release("a")
    told = world.slack.channels["U1"]
    [message] = (await until(lambda: told, "a direct message")).values()
    assert why in message["text"] and "resume" in message["text"]
    del world.slack.barred["C1"]
    run.release()
    run.reply("resume")
    await run.answered()
    run.assert_posted_once()
    assert len(told) == 1


async def test_a_busy_channel_delays_no_other_and_no_stop(world):
    await world.start()
    victim = await world.under_way()
    busy = [world.post([Task(f"t{n}") for n in range(20)]) for _ in range(4)]
    await until(lambda: world.slack.throttled, "Slack limits the channel")
    await world.post([Task("a")], channel="C2").answered()
    victim.reply("stop")
    await victim.says("Stopped")
    assert sum(len(run.replies) for run in busy) < 30  # of 88


async def test_a_channel_that_slack_keeps_limiting_delays_no_other(world):
    await world.start()
    await world.settle()
    world.slack.barred["C1"] = "429"
    world.post()
    await until(lambda: world.slack.throttled, "Slack limits the channel")
    await world.post([Task("a"), Task("b")], channel="C2").answered()
    assert world.slack.throttled < 4


async def test_hostile_text_stays_inert_and_long_text_whole(world):
    world.slack.limits = False
    await world.start()
    long = "\n\n".join(f"## Part {n}\n\n{'word ' * 50}" for n in range(150))
    tasks = [Task("a", title=HOSTILE * 60, result=HOSTILE), Task("b", result=long, held=True)]
    script = world.script(tasks, answer=HOSTILE)
    run = world.post(script, "Say &lt;!channel&gt;")
    await until(lambda: "a" in script.seen, "the planner sees the first result")
    script.plans({"note": HOSTILE, "question": HOSTILE})
    run.reply("Really?")
    await run.says("Question")
    run.reply("stop")
    await run.says("Stopped")
    run.reply("resume")
    await run.says("Resumed")
    run.reply("Yes")
    run.release()
    await run.answered()
    await run.shows("Answered")
    assert re.findall(r"Part (\d+)", run.text) == [str(n) for n in range(150)]
    sent = [args for method, args in world.slack.calls if method.startswith("chat.")]
    assert not re.search(r"<[!@]\w|@here", json.dumps(sent))
    assert "![x](" not in json.dumps(
        [b for m in sent for b in m["blocks"] if b["type"] == "markdown"]
    )
    assert all(m["unfurl_links"] is m["unfurl_media"] is False for m in sent if "thread_ts" in m)


async def test_a_plan_of_300_tasks_fits_its_card_and_status_lists_them_all(world):
    world.slack.limits = False
    await world.start(max_tasks=300)
    script = world.script([Task(f"t{n}", title=f"{n} {'&<' * 60}", held=True) for n in range(300)])
    run = world.post(script)
    await run.shows("0 of 300 done")
    assert "Stop" in run.card
    run.reply("status")
    await run.says(script.mark("T", "t299"))
    assert all(script.mark("T", task.key) in run.text for task in script.tasks)
    run.reply("stop")
    await run.says(script.mark("T", "t299"), 2)
    assert "resume" in shown(run.replies[-1])
