"""Events that come twice, late, out of order or never."""

import pytest

from tests.standins.script import Steer, Task
from tests.world import until

HOURS = 3_600


async def test_each_event_acts_once_however_often_it_comes(world):
    await world.start()
    with world.slack.withholding() as events:
        run = world.post([Task("a", held=True)], "<@UBOT> look")
    await world.slack.send(*events * 2)
    await run.working_on("a")
    with world.slack.withholding() as more:
        run.reply("status")
        world.slack.react("no_entry", "C1", run.ts)
        run.reply("resume")
    await world.slack.send(*more, *more[::-1], *events)
    run.release()
    await run.answered()
    await world.restart()
    await world.slack.send(*events, *more)
    await world.settle()
    assert len(run.replies) == 6  # the card, status, stopped, resumed, the result, the answer


@pytest.mark.parametrize(
    ("channel", "how"),
    [
        ("C1", "stop"),
        ("C1", "<@UBOT> stop"),
        ("D1", "stop"),
        ("C1", ":no_entry:"),
        ("C1", "deletion"),
    ],
)
async def test_a_stop_may_overtake_its_objective(world, channel, how):
    await world.start()
    with world.slack.withholding() as events:
        run = world.post([Task("a")], channel=channel)
        if how == "deletion":
            world.slack.delete(channel, run.ts)
        else:
            world.slack.react("no_entry", channel, run.ts) if how[0] == ":" else run.reply(how)
    await world.slack.send(*events[::-1])
    if how != "deletion":
        await run.says("Stopped")
    await world.settle()
    assert not run.script.calls and not world.slack.private
    await until(lambda: how != "deletion" or not world.slack.channels["C1"], "nothing is left")


@pytest.mark.parametrize(("channel", "mention"), [("C1", ""), ("C1", "<@UBOT> "), ("D1", "")])
async def test_a_steer_may_overtake_its_objective(world, channel, mention):
    await world.start()
    with world.slack.withholding() as events:
        run = world.post([Task("a")], channel=channel)
        run.reply(mention + run.steering(Steer(add=[Task("b")], drop=["a"])))
    await world.slack.send(*events[::-1])
    await run.answered()
    objective = run.script.calls[0].text.partition("<objective>")[2].partition("</objective>")[0]
    assert run.script.mark("OBJ") in objective and not run.script.calls_for("a")


@pytest.mark.parametrize("gap", ["restart", "dropped socket"])
async def test_what_was_missed_in_a_gap_is_caught_up(world, gap):
    world.slack.limits = False
    await world.start()
    steered, stopped, edited, withdrawn = [await world.under_way() for _ in range(4)]
    deleted = await world.under_way(text="<@UBOT> look", thread_ts=world.slack.say("// root"))
    ended = world.post()
    await ended.answered()
    regrets = [withdrawn.reply("Regrettable"), withdrawn.reply("Regrettable too")]
    await withdrawn.says("Noted")
    await world.settle()
    if gap == "restart":
        await world.stop()
    with world.slack.withholding():
        missed = [world.post([Task("a")], channel=channel) for channel in ("C2", "D9")]
        for number in range(20):  # more than a page
            world.slack.say(f"// {number}", "C2")
        steered.steer(Steer(add=[Task("c")], drop=["a", "b"]))
        ended.steer(Steer(add=[Task("c")]))
        world.slack.react("x", "C1", stopped.replies[0]["ts"])
        world.slack.edit("C1", edited.ts, f"Look again {edited.script.mark('OBJ')}")
        world.slack.delete("C1", regrets[0])
        world.slack.edit("C1", regrets[1], "// Regrettable")
        world.slack.delete("C1", world.slack.threads["C1", deleted.ts][0]["ts"])
    await (world.start() if gap == "restart" else world.slack.hang_up())
    for run in (*missed, steered, ended):
        await run.answered()
    for run in (stopped, deleted):
        await run.says("Stopped")
        assert len(run.script.calls_for("a")) == 1
    await until(lambda: "Look again" in edited.prompts, "the edit is heard")
    withdrawn.release()
    await withdrawn.answered()
    assert "Regrettable" not in withdrawn.script.calls[-1].text


async def test_a_missed_resume_starts_nothing_if_a_stop_followed_it(world):
    await world.start()
    run = await world.under_way()
    run.reply("stop")
    await run.says("Stopped")
    await world.stop()
    with world.slack.withholding():
        run.reply("resume")
        for number in range(30):
            run.reply(f"Detail {number}")
        run.reply("stop")
    await world.start()
    await run.says("Stopped", 2)
    assert [call.label for call in run.script.calls] == ["plan", "a"]


async def test_history_from_before_the_first_start_or_the_join_is_never_work(world):
    with world.slack.withholding() as events:
        old = [world.post()]
    await world.start()
    await world.slack.send(*events)
    await world.stop()
    with world.slack.withholding():
        old.append(world.post(text="<@UBOT> look", channel="C3"))
        world.slack.invite("C3")
        new = world.post(channel="C3")
    await world.start()
    await new.answered()
    await world.settle()
    assert not any(run.replies or run.script.calls for run in old)


async def test_after_hours_of_downtime_work_is_offered_and_not_done(world):
    world.slack.limits = False
    await world.start()
    interrupted, ended = await world.under_way(), world.post()
    await ended.answered()
    await world.stop()
    with world.slack.withholding() as events:
        missed, delayed = world.post([Task("a")]), world.post([Task("a")], channel="C2")
        ended.steer(Steer(add=[Task("a")]))
    world.slack.ahead = 2 * HOURS
    world.slack.barred["C2"] = "access_denied"  # so that only its event tells of it
    interrupted.release()
    calls = len(world.openai.calls)
    await world.start()
    await missed.says("Still wanted?")
    del world.slack.barred["C2"]
    await world.slack.send(events[1])
    runs = (interrupted, missed, delayed, ended)
    for run in runs:
        await run.says("Still wanted?")
    assert len(world.openai.calls) == calls
    await world.settle()
    for run in runs:
        await run.click("Continue")
        await run.answered()


async def test_an_unreadable_channel_does_not_end_catching_up(world):
    world.slack.barred["C2"] = "ekm_access_denied"
    await world.start()
    await until(lambda: "cannot read a channel" in world.log, "the refusal is logged")
    with world.slack.withholding():
        run = world.post()
    await world.slack.hang_up()
    await run.answered()


async def test_an_event_that_could_not_be_handled_is_not_lost(world):
    await world.start()
    world.slack.retry_events = False
    world.slack.faults["users.info"] += ["500"] * 3
    await world.post().answered()
