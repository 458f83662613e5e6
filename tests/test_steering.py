"""What replies, edits, reactions and buttons do to a run."""

import pytest

from tests.standins.script import Steer, Task
from tests.world import until


async def test_a_steer_changes_the_plan_and_cancels_what_it_drops(world):
    await world.start()
    run = world.post([Task("a", held=True), Task("b", held=True)])
    dropped, _ = await run.working_on("a"), await run.working_on("b")
    run.steer(Steer(add=[Task("c")], drop=["a"]))
    reply = await run.says("Plan changed")
    assert f"− {run.script.mark('T', 'a')}" in reply and f"+ {run.script.mark('T', 'c')}" in reply
    await until(lambda: dropped.ended, "the dropped task's call is closed")
    run.release()
    await run.answered()
    run.assert_posted_once("b", "c")
    assert not run.posts("RES", "a") and len(run.script.calls_for("b")) == 1
    assert run.script.mark("STEER", 0) in run.script.calls_for("c")[0].text


async def test_after_the_end_thanks_changes_nothing_and_a_request_reopens(world):
    await world.start()
    run = world.post([Task("a")])
    await run.answered()
    run.script.plans({"ignore": True})
    thanks = world.slack.channels["C1"][run.reply("thanks")]
    await until(lambda: thanks.get("reactions"), "a reaction")
    assert len(run.replies) == 3
    run.steer(Steer(add=[Task("b", needs=("a",))]))
    await run.answered()
    run.assert_posted_once("a", "b")
    assert run.script.mark("RES", "a") in run.script.calls_for("b")[0].text


async def test_asides_and_unfurls_reach_no_model_but_edits_do(world):
    await world.start()
    run = await world.under_way()
    run.reply("// private")
    run.reply("<@U2> private")
    world.slack.change("C1", run.ts, attachments=[{"text": "private"}])
    await world.settle()
    assert len(run.script.calls_for("plan")) == len(run.replies) == 1
    world.slack.edit("C1", run.ts, f"Look into that {run.script.mark('OBJ')}")
    await run.says("Noted")
    assert "Look into that" in run.script.calls[-1].text
    steer = run.reply("In French")
    await run.says("Noted", 2)
    world.slack.edit("C1", steer, "In Spanish")
    await run.says("Noted", 3)
    run.release()
    await run.answered()
    assert "In Spanish" in run.script.calls[-1].text
    assert "In French" not in run.script.calls[-1].text and "private" not in run.prompts


@pytest.mark.parametrize("by", ["words", "buttons"])
async def test_pause_lets_running_tasks_finish_and_starts_no_more(world, by):
    await world.start()
    run = await world.under_way()
    run.reply("Pause!") if by == "words" else await run.click("Pause")
    await run.says("1 running task will finish")
    run.release()
    await run.posted("a")
    run.reply("<@UBOT> STATUS?")
    await run.says("Paused · 1 of 2 done")
    assert [call.label for call in run.script.calls] == ["plan", "a"]
    run.reply("continue.") if by == "words" else await run.click("Resume")
    await run.answered()
    run.assert_posted_once()


async def test_every_way_to_stop_stops_and_resume_goes_on(world):
    world.slack.limits = False
    await world.start()
    run = await world.under_way()
    aside, steer = run.reply("// hm"), run.reply("Be brief")
    await run.says("Noted")
    card, note = (message["ts"] for message in run.replies)
    await until(lambda: world.slack.button("Stop", "C1", run.ts), "a Stop button")

    def reaction(name, ts, user="U1"):
        return lambda: world.slack.react(name, "C1", ts, user)

    ways = [
        lambda: world.slack.click("Stop", "C1", run.ts, "UGUEST"),
        lambda: run.reply("STOP!!"),
        lambda: run.reply("Cancel.", "UGUEST"),
        lambda: run.reply("<@UBOT> stop", "UOUT"),
        reaction("octagonal_sign", run.ts, "UOUT"),
        reaction("stop_sign", aside),
        reaction("no_entry", steer),
        reaction("black_square_for_stop", note),
        reaction("x", run.ts),
        reaction("x", card),
        reaction("hand::skin-tone-3", card),
        reaction("raised_hand", run.ts),
        lambda: world.slack.delete("C1", run.ts),
    ]
    for number, stop in enumerate(ways, 1):
        call, calls = await run.working_on("a", number), len(run.script.calls)
        stop()
        assert "0 done · 2 left" in await run.says("Stopped", number)
        await until(lambda call=call: call.ended, "the open call is closed")
        assert len(run.script.calls) == calls and not call.completed
        run.reply("resume")
    await run.says("Resumed", len(ways))
    await world.restart()  # which finds all those reactions, and the deletion, in the history
    run.release()
    await run.answered()
    run.assert_posted_once()


async def test_other_reactions_do_not_stop_and_chatter_does_not_restart(world):
    await world.start()
    run = await world.under_way()
    steer = run.reply("Be brief")
    await run.says("Noted")
    for name, ts in (("x", steer), ("hand", run.replies[1]["ts"]), ("eyes", run.ts)):
        world.slack.react(name, "C1", ts)
    await world.settle()
    assert "Stopped" not in run.text
    run.reply("stop")
    await run.shows("Stopped")
    run.script.plans({"ignore": True})
    thanks = world.slack.channels["C1"][run.reply("thanks")]
    await until(lambda: thanks.get("reactions"), "a reaction")
    assert len(run.script.calls_for("a")) == 1


async def test_a_cross_on_a_card_whose_post_is_in_doubt_stops(world):
    await world.start()
    world.slack.faults["chat.postMessage"].append("lost")
    run = await world.under_way()
    world.slack.react("x", "C1", run.replies[0]["ts"])
    await run.says("Stopped")


async def test_a_question_waits_for_a_reply(world):
    await world.start()
    script = world.script([Task("a")])
    script.plans({"question": "Which year?", "add": [script.entry(script.tasks[0])]})
    run = world.post(script)
    await run.says("Which year?")
    await run.shows("Waiting for a reply")
    await world.restart()
    await world.settle()
    assert not script.calls_for("a")
    run.reply("2031")
    await run.answered()
    assert "2031" in script.calls_for("a")[0].text


async def test_the_task_cap_offers_continue_and_wrap_up(world):
    await world.start(max_tasks=1)
    run = world.post([Task(key) for key in "abc"])
    await run.says("Paused at the task cap")
    await run.click("Continue")
    await run.says("Paused at the task cap", 2)
    run.script.plans({"answer": "Two of three", "outcome": "partial"})
    await run.click("Wrap up")
    assert "Answer, in part" in await run.says("Two of three")
    run.assert_posted_once("a", "b")
    assert not run.script.calls_for("c")
    await until(lambda: not world.slack.button("Continue", "C1", run.ts), "the buttons go")


@pytest.mark.parametrize(("setting", "cap"), [("max_usd", "spending"), ("daily_usd", "daily")])
async def test_dollar_caps_are_hard(world, setting, cap):
    def spent():
        return sum(c.tokens_in * 2.5 + c.tokens_out * 10 for c in world.openai.calls) / 1e6

    world.slack.limits = False
    await world.start(**{setting: 0.5})
    chain = [Task(f"t{n}", needs=(f"t{n - 1}",) * bool(n)) for n in range(25)]
    run = world.post(world.script(chain, tokens=4_000))
    await run.says(f"Paused at the {cap} cap")
    before = spent()
    assert 0.2 < before <= 0.5
    await run.click("Continue")
    await run.says(f"Paused at the {cap} cap", 2)
    assert before + 0.2 < spent() <= 1 if cap == "spending" else spent() <= 0.5
    run.script.plans({"answer": "So far"})
    await run.click("Wrap up")
    await run.says("So far")
    assert spent() <= (1 if cap == "spending" else 0.5)
