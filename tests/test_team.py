"""The slash command, the home tab, the shortcut, and mentions of a run's owner."""

import pytest

from agents.runs import paging
from bot import wording
from handlers.commands import dispatch
from tests.private import command, home, home_after, reply_to
from tests.standins.openai import Reply
from tests.standins.script import Task, plan_update
from tests.standins.slack_rules import shown
from tests.world import Run, until


@pytest.fixture
async def slack(world):
    await world.start()
    return world.slack


async def test_who_gets_which_reply(world, slack):
    for text in ("", "HELP", "frobnicate now", "<!channel>"):
        reply = await command(world, text)
        assert all(f"/taskthread {word}" in reply for word in ("stop all", "usage", "every"))
        assert "<!channel>" not in reply
    for user in ("UGUEST", "UOUT"):
        assert "full members" in await command(world, "status", user=user)
    slack.facts["C9"] = {"is_member": False}
    assert "not in this conversation" in await command(world, "settings", channel="C9")
    slack.barred["D9"] = "channel_not_found"
    assert "not in this conversation" in await command(world, "status", channel="D9")
    slack.faults["conversations.info"].append("missing_scope")
    assert "try again" in await command(world, "status")


async def test_a_slow_reply_follows_its_acknowledgement(world, slack, monkeypatch):
    monkeypatch.setattr(dispatch, "ACK_SECONDS", 0)
    reply = await reply_to(world, slack.command, "status")
    assert reply["response_type"] == "ephemeral" and "No run is live" in shown(reply)


async def test_status_and_stop_all_keep_to_their_channel(world, slack, monkeypatch):
    monkeypatch.setattr(paging, "PAGE", 0)
    here = [await world.under_way(text="Here &lt;!here&gt;", user=user) for user in ("U1", "U2")]
    there = await world.under_way(text="There", channel="C2")
    status = await command(world, "status")
    assert status.count("Working · 0 of 2 done") == 2
    assert "There" not in status and "<!here>" not in status
    assert "stop all" in await command(world, "stop")
    assert "Stopped 2 runs" in await command(world, "Stop ALL", user="UGUEST")
    for run in here:
        await run.says("Stopped")
    assert "No run is live" in await command(world, "status")
    there.release()
    await there.answered()
    usage = await command(world, "usage", channel="C2")
    assert "for 1 run today" in usage and "for 2 runs today" in usage and "cap of $50.00" in usage


async def test_settings_are_announced_enforced_and_within_the_operators(world, slack):
    for text in ("tasks 26", "tasks 0", "tasks 1.5", "spend $2.01", "spend 0", "tokens 1"):
        assert "Only whoever runs me" in await command(world, f"settings {text}")
    for text in ("spend nan", "spend 0,5", "tasks -1", "mode loud"):
        assert "changed nothing" in await command(world, f"settings {text}")
    assert not slack.channels["C1"]
    for text in ("tasks=1", "spend $1.50", "mode Mentions-only"):
        assert "announced" in await command(world, f"settings {text}", user="U2")
    assert "already" in await command(world, "settings max_tasks 1")
    assert [m["text"][:13] for m in slack.channels["C1"].values()] == ["<@U2> changed"] * 3
    assert "$1.50 (at most $2.00)" in await command(world, "settings")
    assert "$2.00 (at most $2.00)" in await command(world, "settings", channel="C2")
    unheard, run = world.post(), world.post([Task("a"), Task("b")], "<@UBOT> go")
    await run.says("Paused at the task cap")
    assert "of $1.50" in run.card and not unheard.replies
    await command(world, "settings tasks default")
    assert "25 (at most 25)" in await command(world, "settings")


async def test_caps_are_in_tokens_when_the_model_has_no_price(world):
    await world.start(model="home-grown")
    assert "TASKTHREAD_MAX_TOKENS" in await command(world, "settings spend $5000")
    await command(world, "settings spend 50k")
    assert "50,000 tokens" in await command(world, "settings")


async def test_the_home_tab_shows_ones_own_and_stops_them(world, slack):
    done = world.post(text="Finished", channel="D1")
    await done.answered()
    mine = await world.under_way(text="Mine &lt;!channel&gt;")
    await world.under_way(text="Theirs", user="U2")
    view = await home(world)
    live, recent = shown(view).split("Your recent runs")
    assert "Mine" in live and "of $2.00" in live and mine.ts.replace(".", "") in live
    assert "Finished" in recent and "Theirs" not in shown(view) and "<!channel>" not in live
    view = await home_after(world, slack.press, "Stop", view)
    assert "Stopped" in shown(view).split("Your recent runs")[1]
    await mine.says("Stopped")
    assert "full members" in shown(await home(world, "UGUEST"))


async def test_the_home_tab_drops_a_channel_that_one_leaves_or_that_is_in_doubt(world, slack):
    slack.facts["C2"] = {"is_private": True}
    await world.post(text="Secret", channel="C2").answered()
    assert "Secret" in shown(await home(world))
    slack.faults["users.conversations"].append("missing_scope")
    assert "Secret" not in shown(await home(world))
    assert "Secret" not in shown(await home_after(world, slack.leave, "C2"))
    assert "Secret" not in shown(await home(world))


async def test_the_shortcut_runs_a_members_message_with_its_files_once(world, slack):
    task = Task("a", calls=[("read_file", {"path": "notes.txt"})])
    files = [slack.attach("notes.txt", b"forty-two")]
    run = world.post([task], "<@U3> could you read this", user="U2", files=files)
    run.reply("it is urgent", "U3")
    slack.react("raised_hand", "C1", run.ts, "U3")  # from before the run, so it stops nothing
    await world.settle()
    assert not run.replies
    slack.shortcut("C1", run.ts)
    await run.answered()
    assert "forty-two" in run.outputs("a")[0] and "it is urgent" in run.prompts
    assert "could you read" in shown(await home(world))
    assert "could you read" not in shown(await home(world, "U2"))
    assert "has a run already" in shown(await reply_to(world, slack.shortcut, "C1", run.ts))


async def test_the_shortcut_overrules_the_planners_dismissal(world, slack, monkeypatch):
    script = world.script()
    with monkeypatch.context() as patch:
        patch.setattr(script, "reply", lambda call: Reply(plan_update(ignore=True)))
        run = world.post(script)
        await until(lambda: any(method == "chat.delete" for method, _ in slack.calls))
    slack.shortcut("C1", run.ts)
    await run.answered()


async def test_the_shortcut_needs_members_and_the_bot(world, slack):
    slack.facts["C9"] = {"is_member": False}
    for channel, author, user, why in (
        ("C1", {"user": "U1"}, "UGUEST", "only take work"),
        ("C1", {"user": "UOUT"}, "U1", "only run messages"),
        ("C1", {"user": "U5", "bot_id": "B2"}, "U1", "only run messages"),
        ("C9", {"user": "U1"}, "U1", "not in this conversation"),
    ):
        ts = slack.store(channel, {"text": "// do it", **author})["ts"]
        assert why in shown(await reply_to(world, slack.shortcut, channel, ts, user))
        assert not Run(slack, None, channel, ts).replies


async def test_only_a_long_run_mentions_its_owner_and_only_at_need(world, monkeypatch):
    await world.start(max_tasks=1)
    quick = world.post([Task("a", result="<@U2>")])
    await quick.answered()
    assert "<@U1>" not in quick.text and "<@U2>" not in quick.text
    monkeypatch.setattr(wording, "LONG_SECONDS", 0)
    run = world.post([Task("a"), Task("b")])
    await run.says("task cap")
    run.reply("continue", "U2")
    await run.answered()
    pinged = [m for m in run.replies if "<@U1>" in shown(m) and "<@U1>" in m["text"]]
    assert len(pinged) == run.text.count("<@U1>") == 2
    assert "task cap" in shown(pinged[0]) and "Answer" in shown(pinged[1])
