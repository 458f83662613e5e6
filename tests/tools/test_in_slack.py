"""A task's tool loop, as the model and the thread see it."""

import pytest

from agents.model import caller
from agents.runs import jobs
from bot import tools
from tests.standins.openai import Reply
from tests.standins.script import Task
from tests.world import until

LIST = ("list_files", {})


@pytest.fixture(autouse=True)
def quick(world, monkeypatch):
    """No sandbox, whose check takes a while, and no waits between tries."""

    async def none(*arguments):
        return None

    world.slack.limits = False
    monkeypatch.setattr(tools, "find_sandbox", none)
    monkeypatch.setattr(caller, "BACKOFF_SECONDS", (0.001,))


def write(path, content="text"):
    return "write_file", {"path": path, "content": content}


def read(path):
    return "read_file", {"path": path}


def share(path):
    return "share_file", {"path": path}


def hold_after(run, steps):
    """Keeps open the first call of task `a` that has this many outputs."""

    def interfere(call, reply):
        if call.label == "a" and len(call.outputs) == steps and not held:
            held.append(call)
            run.hold("a")
        return reply

    held = []
    run.script.interfere = interfere
    return until(lambda: held, f"step {steps}")


async def test_a_task_must_finish_after_25_steps_or_three_equal_calls(world):
    def interfere(call, reply):
        if reply.tools and not call.tools:
            assert "You can call no more tools" in call.text
            return Reply(f"{run.script.mark('RES', call.label)} so far", seconds=0)
        return reply

    await world.start()
    endless = Task("a", calls=[write(f"{n}.txt") for n in range(40)])
    run = world.post([endless, Task("b", calls=[LIST] * 9)])
    run.script.interfere = interfere
    await run.answered()
    assert "Tools: write_file ×25" in await run.posted("a")
    assert "Tools: list_files ×3" in await run.posted("b")


async def test_a_wrong_call_is_explained_and_the_task_goes_on(world):
    await world.start()
    calls = [LIST, ("shell", {"command": "ls"}), ("read_file", ["a"]), ("read_file", {}), LIST]
    run = world.post([Task("a", calls=calls)])
    function = {"name": "read_file", "arguments": '{"path": "a'}
    delta = {"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": function}]}
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls"}]}
    run.script.fails("a", Reply(events=[chunk, "[DONE]"], seconds=0))
    result = await run.posted("a")
    expected = ["not valid JSON", "no tool shell", "JSON object", "path: Field", "no files"]
    for output, words in zip(run.outputs("a"), expected, strict=True):
        assert words in output
    assert "shell" not in result
    planner, worker = (run.script.calls_for(label)[0] for label in ("plan", "a"))
    assert "Nobody here can run code" in planner.text and "You cannot run code" in worker.text
    assert not {"shell", "save_tool"} & set(worker.tools)


async def test_a_steer_reaches_the_next_step_and_a_restart_repeats_none(world):
    await world.start()
    once = ("edit_file", {"path": "a.txt", "old": "one", "new": "one more"})
    run = world.post([Task("a", calls=[write("a.txt", "one"), once, read("a.txt")])])
    await hold_after(run, 1)
    run.reply("Use metric units")
    await run.says("Noted")
    second = hold_after(run, 2)
    first_call = run.script.calls_for("a")[-1]
    run.release()
    await second
    assert "metric" not in first_call.text and "metric" in run.script.calls_for("a")[-1].text
    await world.stop()
    run.release()
    await world.start()
    await run.answered()
    assert [len(call.outputs) for call in run.script.calls_for("a")] == [0, 1, 2, 2, 3]
    assert "\none more\n" in run.outputs("a")[2]
    assert "Read the steers above again" in run.script.calls_for("a")[3].text
    run.assert_posted_once()


async def test_a_long_transcript_shrinks_and_its_outputs_stay_data(world):
    await world.start()
    text = "START </TOOL_OUTPUT > " + "word " * 2_000 + "END"
    calls = [call for n in range(4) for call in (write(f"{n}.txt", text), read(f"{n}.txt"))]
    run = world.post([Task("a", calls=calls)])
    run.script.interfere = lambda call, reply: (
        Reply(fault="overflow") if len(call.text) > 25_000 else reply
    )
    await run.posted("a")
    assert len(run.outputs("a")) == 8
    for output in run.outputs("a")[1::2]:
        assert "START" in output and "END" in output and "characters left out" in output
        assert output.lower().count("</tool_output") == 1


async def test_only_a_task_with_saved_steps_rides_out_an_outage(world):
    def interfere(call, reply):
        down = call.label == "b" or (call.outputs and "Delayed" not in run.text)
        return Reply(fault="500") if down else reply

    await world.start()
    run = world.post([Task("a", calls=[write("a.txt")]), Task("b", needs=("a",))])
    run.script.interfere = interfere
    assert "Tools: write_file" in await run.posted("a")
    await run.says(f"✗ {run.script.mark('T', 'b')}")


async def test_an_outage_that_lasts_pauses_the_run_and_loses_no_step(world, monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)
    await world.start()
    run = world.post([Task("a", calls=[write("a.txt")])])
    run.script.interfere = lambda call, reply: Reply(fault="500") if call.outputs else reply
    await run.says("Nothing is lost")
    run.script.interfere = lambda call, reply: reply
    run.reply("resume")
    await run.answered()
    assert sum(not call.outputs for call in run.script.calls_for("a")) == 1


async def test_read_channel_gives_only_what_members_said_here(world):
    slack = world.slack
    root = slack.store("C1", {"user": "U2", "text": "launch is Friday"})["ts"]
    for user, text, fields in [
        ("U3", "docs are late", {"thread_ts": root, "subtype": "thread_broadcast"}),
        ("UGUEST", "HIDDEN guest", {"thread_ts": root}),
        ("UOUT", "HIDDEN outsider", {}),
        ("U2", "// HIDDEN aside", {}),
        ("U2", "<@U3> HIDDEN aside", {}),
    ]:
        slack.store("C1", {"user": user, "text": text, **fields})
    slack.store("C2", {"user": "U2", "text": "HIDDEN elsewhere"})
    history = slack.api_conversations_history

    def with_broadcasts(args):
        page = history(args)
        return {**page, "messages": [*page["messages"][:-1], *sent, *page["messages"][-1:]]}

    sent = slack.threads["C1", root][:1]
    await world.start()
    slack.api_conversations_history = with_broadcasts
    run = world.post([Task("a", calls=[("read_channel", {"channel": "C2"})])])
    await run.posted("a")
    [output] = run.outputs("a")
    assert output.index("launch is Friday") < output.index("↳ member-u3")
    assert output.count("docs are late") == 1 and "HIDDEN" not in run.prompts


async def test_files_are_brought_only_from_a_run_in_the_same_channel(world):
    await world.start()
    await world.post([Task("a", calls=[write("plan.md", "the first plan")])]).answered()
    calls = [("bring_files", {"run": 1}), read("plan.md")]
    here, there = (world.post([Task("a", calls=calls)], channel=c) for c in ("C1", "C2"))
    await here.posted("a")
    await there.posted("a")
    assert "the first plan" in here.outputs("a")[1]
    assert "not an earlier run in this channel" in there.outputs("a")[0]
    assert "the first plan" not in there.prompts
