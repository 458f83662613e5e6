"""Which posts start a run, and what its thread then holds."""

import contextlib
import re

import pytest

from agents.model import server
from tests.standins.script import Task
from tests.standins.slack_rules import shown
from tests.world import until


@pytest.mark.parametrize(("channel", "api"), [("C1", "messages"), ("D1", "input")])
async def test_an_objective_runs_to_an_answer(world, monkeypatch, channel, api):
    monkeypatch.setattr(server, "is_openai", lambda client: api == "input")
    await world.start()
    script = world.script([Task("a", held=True), Task("b"), Task("c", needs=("a", "b"))])
    script.held.add("plan")
    run = world.post(script, "Compare A &amp; B for <@U2>, see <https://a.example|this>", channel)
    await run.shows("Planning")
    run.release("plan")
    await run.shows("Working · 1 of 3 done · $0.0")
    assert [line[0] for line in run.card.splitlines()[1:4]] == ["▸", "✓", "○"]
    assert "of $2.00" in run.card and "(needs 1, 2)" in run.card and "Pause\nStop" in run.card
    run.release()
    assert "3 tasks · $0.0" in await run.answered()
    await run.shows("Answered · 3 of 3 done")
    assert run.card.count("✓") == 3 and "Stop" not in run.card
    assert [run.posts("RES", key) for key in "bac"] == [[m] for m in run.replies[1:-1]]
    assert script.mark("RES", "a") in script.calls_for("c")[0].text
    assert "Compare A & B for @member-u2, see this (https://a.example)" in run.prompts
    assert all(api in call.body for call in script.calls)


async def test_only_posts_meant_for_the_bot_start_a_run(world):
    await world.start()
    chat = world.post(text="// an aside")
    ignored = [
        chat,
        world.post(text="<@U2> could you"),
        world.post(bot_id="B2"),
        world.post(subtype="channel_join"),
        world.post(thread_ts=chat.ts),
        world.post(channel="CGENERAL"),
        world.post(channel="CSHARED"),
    ]
    for channel in ("CGENERAL", "CSHARED"):
        run = world.post(text="<@UBOT> look", channel=channel)
        await run.answered()
        assert len(run.replies) == 2
    await world.settle()
    assert not any(run.replies or run.script.calls for run in ignored)


async def test_chatter_is_dismissed_and_not_remembered(world):
    await world.start()
    script = world.script(held={"plan"})
    script.plans({"ignore": True})
    run = world.post(script, "back from lunch soon")
    await run.shows("Planning")
    run.release()
    await until(lambda: not run.replies, "the card is removed")
    later = world.post(text="When is anyone back?")
    await later.answered()
    assert "lunch" not in later.prompts


@pytest.mark.parametrize("missed", [False, True])
async def test_a_mention_edited_into_a_dismissed_post_starts_a_run(world, missed):
    await world.start()
    script = world.script([Task("a", held=True)])
    script.plans({"ignore": True})
    run = world.post(script, "back from lunch soon")
    original = dict(world.slack.channels["C1"][run.ts])
    await run.working_on("plan")
    await world.settle()
    await until(lambda: not run.replies, "the card is removed")
    with world.slack.withholding() if missed else contextlib.nullcontext():
        world.slack.edit("C1", run.ts, f"<@UBOT> plan a picnic {script.mark('OBJ')}")
    if missed:
        await world.restart()
    await run.working_on("a")
    world.slack.announce("C1", original)
    await world.settle()
    run.release()
    await run.answered()
    assert "picnic" in script.calls[-1].text and "lunch" not in script.calls[-1].text


async def test_the_greeting_names_the_mode_and_switches_it(world):
    await world.start()
    world.slack.invite("C3")
    messages = world.slack.channels["C3"].values()
    [greeting] = await until(lambda: [m for m in messages if m.get("bot_id")], "a greeting")
    assert "every post" in shown(greeting)
    world.slack.click("Mentions only", "C3", greeting["ts"])
    await until(lambda: "only when you mention" in shown(greeting), "the mode changes")
    unmentioned = world.post(channel="C3")
    await world.settle()
    world.slack.click("Take every post", "C3", greeting["ts"])
    await until(lambda: "Mentions only" in shown(greeting), "the mode changes back")
    await world.restart()
    await world.post(channel="C3").answered()
    await world.settle()
    assert not unmentioned.replies
    assert [m for m in messages if m.get("bot_id") and "thread_ts" not in m] == [greeting]


async def test_a_mention_in_a_thread_takes_the_thread_as_context_and_no_more(world):
    await world.start()
    say = world.slack.say
    root = say("Disk alert on db-7", user="UAPP", bot_id="B2")
    world.slack.react("no_entry", "C1", root)
    earlier = say("It began at noon", thread_ts=root)
    say("stop", thread_ts=root)
    say("// secret aside", thread_ts=root)
    say("secret of a guest", user="UGUEST", thread_ts=root)
    say("secret through an app", user="UGUEST", bot_id="B2", thread_ts=root)
    say("secret of an outsider", user="UOUT", thread_ts=root)
    run = await world.under_way(text="<@UBOT> why?", thread_ts=root)
    await world.restart()
    for words in ("It began at one", "It began at two"):
        world.slack.edit("C1", earlier, words)
        await world.settle()
    run.release()
    await run.answered()
    assert "Disk alert on db-7" in run.prompts and "It began at noon" in run.prompts
    assert "secret" not in run.prompts and "at two" not in run.prompts
    assert not world.slack.private


async def test_a_mention_added_by_an_edit_starts_a_run(world):
    await world.start()
    run = world.post(channel="CGENERAL")
    await world.settle()
    world.slack.edit("CGENERAL", run.ts, f"<@UBOT> look {run.script.mark('OBJ')}")
    await run.answered()


@pytest.mark.parametrize(("text", "hint"), [("<@UBOT>", "What would"), ("stop", "in its thread")])
async def test_a_post_with_no_objective_gets_a_private_hint(world, text, hint):
    await world.start()
    world.slack.say(text)
    [whisper] = await until(lambda: world.slack.private, "a private reply")
    assert hint in whisper["text"] and not world.openai.calls


@pytest.mark.parametrize("pinecone", [False, True])
async def test_a_result_links_to_what_it_recalled_from_its_own_channel(world, pinecone):
    world.pinecone.freshness = 0
    await world.start(pinecone=pinecone)
    topic = "walrus migration routes arctic winter"
    first = world.post([Task("a", title=topic, result=topic)], topic)
    await first.answered()
    for _ in range(20):  # memory is written behind the run
        again = world.post([Task("a", title=topic)], topic)
        await again.answered()
        if "Recalled" in again.text:
            break
    linked = re.findall(r"<https://team.example/archives/C1/p(\d+)(\d{6})\|", again.text)
    threads = {".".join(parts) for parts in linked}
    assert threads and threads <= world.slack.channels["C1"].keys() - {again.ts}
    for channel in ("C2", "D1"):
        elsewhere = world.post([Task("a", title=topic)], topic, channel)
        await elsewhere.answered()
        assert first.script.mark("RES", "a") not in elsewhere.prompts
        assert first.script.mark("ANS", 0) not in elsewhere.prompts
