"""Schedules from the command to the answer, on a clock that the tests set. U1 is in Berlin."""

from datetime import datetime

import pytest

from agents.schedules import store
from bot.threads import firing
from handlers.commands import schedules
from tests.learning.ways import at_rest
from tests.private import command, home, home_after, press, reply_to
from tests.standins.openai import Reply
from tests.standins.script import Task, plan_update
from tests.standins.slack import BOT
from tests.standins.slack_rules import shown
from tests.world import Run, until


class Clock:
    def __init__(self):
        self.readings = 0
        self.set("2026-06-05T08:00+02:00")  # a Friday

    def set(self, text):
        self.now = datetime.fromisoformat(text).timestamp()

    def time(self):
        self.readings += 1
        return self.now

    async def passes(self, text):
        """Returns once the timer has had many a look at the new time."""
        self.set(text)
        enough = self.readings + 12
        await until(lambda: self.readings > enough, "the timer looks")


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (firing, schedules):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(firing, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(firing, "RETRY_SECONDS", 0.01)
    return clock


@pytest.fixture
async def world(world, clock):
    world.slack.limits = False
    await world.start()
    return world


async def schedule(world, when="day at 9", tasks=(), **who):
    script = world.script(tasks)
    text = f"every {when} Check the news {script.mark('OBJ')}"
    proposal = await reply_to(world, world.slack.command, text, **who)
    assert "Scheduled" in await press(world, "Confirm", proposal, **who)
    return script


def posts(world, words, channel="C1"):
    ours = (m for m in world.slack.channels[channel].values() if m.get("bot_id") == BOT)
    return [m for m in ours if words in shown(m) and m.get("thread_ts", m["ts"]) == m["ts"]]


def openings(world):
    return posts(world, "_Schedule ")


async def fired(world, script, number):
    await until(lambda: len(openings(world)) >= number, f"firing {number}")
    assert len(openings(world)) == number
    return Run(world.slack, script, "C1", openings(world)[-1]["ts"])


async def test_nothing_fires_until_its_proposer_confirms_and_that_acts_once(world, clock):
    text = "every weekday at 9:00 summarise <https://example.com/a?b&amp;c> for <!channel>"
    proposal = await reply_to(world, world.slack.command, text)
    for day in ("Fri 5", "Mon 8", "Tue 9"):
        assert f"{day} Jun 2026, 09:00" in shown(proposal)
    assert "Europe/Berlin" in shown(proposal) and "<!channel>" not in shown(proposal)
    assert "Only the person" in await press(world, "Confirm", proposal, user="U2")
    await clock.passes("2026-06-05T10:00+02:00")
    assert "no schedules" in await command(world, "schedules") and not openings(world)
    assert "Next: Mon 8 Jun" in await press(world, "Confirm", proposal)
    await command(world, "schedules pause 1")
    assert "Paused" in await press(world, "Confirm", proposal)
    assert (await command(world, "schedules")).count("summarise") == 1

    proposal = await reply_to(world, world.slack.command, "cron 0 9 * * 0 rest")
    assert "Sun 7 Jun" in shown(proposal) and "Cancelled" in await press(world, "Cancel", proposal)
    assert "cancelled" in await press(world, "Confirm", proposal)


async def test_each_firing_has_a_thread_and_the_last_answer_and_downtime_gives_one(world, clock):
    script = await schedule(world)
    clock.set("2026-06-05T09:00+02:00")
    first = await fired(world, script, 1)
    await first.answered()
    assert "This objective recurs" not in first.prompts
    await world.restart()
    await clock.passes("2026-06-05T09:01+02:00")
    await world.stop()
    clock.set("2026-06-12T15:00+02:00")
    await world.start()
    second = await fired(world, script, 2)
    await second.answered()
    assert script.mark("ANS", 0) in second.prompts.partition("This objective recurs")[2][:300]
    assert "Next: Sat 13 Jun 2026, 09:00" in await command(world, "schedules")
    assert len(openings(world)) == 2 and second.ts.replace(".", "") in shown(await home(world))


@pytest.mark.parametrize("how", ["wiped", "rejected"])
async def test_an_answer_that_the_channel_has_forgotten_is_not_handed_on(world, clock, how):
    script = await schedule(world)
    clock.set("2026-06-05T09:00+02:00")
    first = await fired(world, script, 1)
    await first.answered()
    if how == "wiped":
        await command(world, "forget everything confirm")
    else:
        world.slack.react("-1", "C1", first.posts("ANS", 0)[0]["ts"])
        await at_rest(world)
    clock.set("2026-06-06T09:00+02:00")
    second = await fired(world, script, 2)
    await second.answered()
    assert "This objective recurs" not in second.prompts


async def test_once_across_both_clock_changes(world, clock):
    clock.set("2026-03-28T12:00+01:00")
    script = await schedule(world, "day at 2:30")
    await clock.passes("2026-03-29T01:59+01:00")
    assert not openings(world)
    clock.set("2026-03-29T03:00+02:00")
    await (await fired(world, script, 1)).answered()
    await clock.passes("2026-03-29T03:30+02:00")
    await command(world, "schedules pause 1")
    await clock.passes("2026-10-25T02:00+02:00")
    await command(world, "schedules resume 1")
    assert len(openings(world)) == 1
    clock.set("2026-10-25T02:30+02:00")
    await (await fired(world, script, 2)).answered()
    clock.set("2026-10-25T02:10+01:00")
    await world.restart()
    await clock.passes("2026-10-25T02:30+01:00")
    assert "Next: Mon 26 Oct" in await command(world, "schedules") and len(openings(world)) == 2


@pytest.mark.parametrize("fault", ["lost", "500"])
async def test_a_post_with_an_unknown_outcome_is_looked_up_after_a_restart(
    world, clock, monkeypatch, fault
):
    script = await schedule(world)
    monkeypatch.setattr(firing, "RETRY_SECONDS", 600)
    world.slack.faults["chat.postMessage"].append(fault)
    clock.set("2026-06-05T09:00+02:00")
    await until(lambda: "a firing will be tried again" in world.log)
    await world.restart()
    await (await fired(world, script, 1)).answered()
    assert len(openings(world)) == 1


@pytest.mark.parametrize("fault", ["lost", "500"])
@pytest.mark.parametrize("verbs", [["pause"], ["delete"], ["pause", "resume"]], ids=" ".join)
async def test_a_post_in_doubt_gets_its_run_whatever_becomes_of_the_schedule(
    world, clock, monkeypatch, verbs, fault
):
    script = await schedule(world)
    monkeypatch.setattr(firing, "RETRY_SECONDS", 600)
    world.slack.faults["chat.postMessage"].append(fault)
    clock.set("2026-06-05T09:00+02:00")
    await until(lambda: "a firing will be tried again" in world.log)
    for verb in verbs:
        assert f"is {verb}d" in await command(world, f"schedules {verb} 1")
    if "delete" in verbs:
        assert "no such schedule" in await command(world, "schedules resume 1")
        assert "no schedules" in await command(world, "schedules")
    await world.restart()
    if opened := fault == "lost" or "resume" in verbs:
        await (await fired(world, script, 1)).answered()
    await clock.passes("2026-06-05T09:05+02:00")
    assert len(openings(world)) == opened
    listing = await command(world, "schedules")
    assert {"pause": "Paused", "delete": "no schedules", "resume": "Sat 6"}[verbs[-1]] in listing


async def test_a_crash_just_after_its_run_began_starts_no_second_one(world, clock, monkeypatch):
    script = await schedule(world)
    with monkeypatch.context() as patch:
        patch.setattr(firing, "RETRY_SECONDS", 600)
        patch.delattr(firing.rules, "fired")
        clock.set("2026-06-05T09:00+02:00")
        run = await fired(world, script, 1)
        await run.answered()
        await until(lambda: "a firing will be tried again" in world.log)
        await world.stop()
    await world.start()
    await clock.passes("2026-06-05T09:05+02:00")
    run.reply("status")
    await run.says("Answered")
    assert len(openings(world)) == len(run.posts("ANS", 0)) == 1
    clock.set("2026-06-06T09:00+02:00")
    await (await fired(world, script, 2)).answered()
    assert "This objective recurs" in run.prompts


async def test_a_live_firing_is_not_piled_on_and_one_left_waiting_pauses_it(world, clock):
    script = await schedule(world, "hour", [Task("a", held=True), Task("b", needs=("a",))])
    clock.set("2026-06-05T09:00+02:00")
    run = await fired(world, script, 1)
    await run.working_on("a")
    for times, hour in enumerate((10, 11, 12), 1):
        clock.set(f"2026-06-05T{hour}:00+02:00")
        await run.says("skipped", times)
    assert "Next:" in await command(world, "schedules")
    run.reply("pause")
    await run.says("Paused")
    run.release()
    await run.posted("a")
    for times, hour in enumerate((13, 14, 15), 4):
        clock.set(f"2026-06-05T{hour}:00+02:00")
        await run.says("skipped", times)
    await until(lambda: posts(world, "waiting for a person"))
    assert len(openings(world)) == 1


async def test_one_that_keeps_failing_pauses_and_says_so(world, clock, monkeypatch):
    script = await schedule(world)

    failure = Reply(plan_update(answer="The page is gone.", outcome="failed"))
    monkeypatch.setattr(script, "reply", lambda call: failure)
    for number, day in enumerate((5, 6, 7), 1):
        assert not posts(world, "I have paused")
        clock.set(f"2026-06-0{day}T09:00+02:00")
        await (await fired(world, script, number)).says("Not achieved")
    await until(lambda: posts(world, "<@U1> I have paused schedule 1"))
    await clock.passes("2026-06-08T09:00+02:00")
    assert "3 firings in a row failed" in await command(world, "schedules")
    assert len(openings(world)) == 3 and len(posts(world, "I have paused")) == 1
    assert "Next: Tue 9 Jun" in await command(world, "schedules resume 1")


async def test_its_owner_is_told_when_its_channel_is_closed_to_the_bot(world, clock):
    await schedule(world)
    world.slack.barred["C1"] = "not_in_channel"
    for day in (5, 6, 7):
        await clock.passes(f"2026-06-0{day}T09:00+02:00")
    await until(lambda: posts(world, "not_in_channel", "U1"))


@pytest.mark.parametrize("why", ["no longer a full member", "has left this private channel"])
async def test_it_pauses_when_its_owner_goes(world, clock, why):
    await schedule(world)
    if "member" in why:
        world.slack.profiles["U1"] = {"deleted": True}
    else:
        world.slack.facts["C1"] = {"is_private": True}
        world.slack.leave("C1", "U1")
    clock.set("2026-06-05T09:00+02:00")
    await until(lambda: posts(world, why))
    assert not openings(world)


async def test_only_its_owner_or_an_admin_changes_it(world, clock):
    world.slack.profiles["UADMIN"] = {"is_admin": True}
    await schedule(world)
    listing = await reply_to(world, world.slack.command, "schedules", user="U2")
    assert "Only its owner" in await press(world, "Delete", listing, user="U2")
    assert "Only its owner" in await command(world, "schedules pause 1", user="U2")
    assert "no schedules" in await command(world, "schedules", channel="C2")
    assert "Check the news" not in shown(await home(world, "U2"))
    assert "is paused" in await press(world, "Pause", listing, user="UADMIN")
    view = await home_after(world, world.slack.press, "Resume", await home(world))
    assert "Next: Fri 5 Jun" in shown(view)
    assert "is deleted" in await press(world, "Delete", listing)
    await clock.passes("2026-06-05T09:00+02:00")
    assert not openings(world) and "no such schedule" in await command(world, "schedules pause 1")


async def test_as_many_as_are_allowed_fit_in_a_list(world):
    for _ in range(store.MOST):
        await schedule(world, "mon, tue, thu and sat at 1, 3, 7 and 9 " + "<&> " * 100)
    assert "my limit" in await command(world, "every day at 9 more", user="U2")
    assert "my limit" in await command(world, "every day at 9 more", channel="C2")
    assert (await command(world, "schedules")).count("Next:") == store.MOST


async def test_a_firing_held_by_a_fault_gives_way_and_a_good_one_clears_the_count(
    world, clock, monkeypatch
):
    script = await schedule(world)
    runs = []
    for number, works in enumerate((False, False, True, False, False), 1):
        with monkeypatch.context() as patch:
            if not works:
                patch.setattr(script, "reply", lambda call: Reply(fault="quota"))
            clock.set(f"2026-06-1{number}T09:00+02:00")
            runs.append(await fired(world, script, number))
            await (runs[-1].answered() if works else runs[-1].says("Paused"))
    await runs[0].says("Stopped")
    await clock.passes("2026-06-15T10:00+02:00")
    assert "Next:" in await command(world, "schedules")
