"""Calls that wait for a person: to an MCP server, and to a host that nobody named."""

import json
import os
import re
import signal
import sys
from functools import partial
from pathlib import Path

from bot import tools
from tests.standins.script import Steer, Task
from tests.tools.test_in_slack import quick  # noqa: F401
from tests.tools.test_in_slack_files import site  # noqa: F401
from tests.world import until

SEND = ("desk__send", {"to": "ops", "text": "<!channel> ``` a\u200bb"})


def desk(world, **config):
    """The setting for one MCP server, which notes its calls in the world's folder."""
    program = str(Path(__file__).with_name("mcp_program.py"))
    server = {"command": sys.executable, "args": [program], "cwd": str(world.folder), **config}
    path = world.folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"desk": server}}))
    return {"mcp_config": path}


def made(world):
    calls = world.folder / "calls"
    return calls.read_text().split() if calls.exists() else []


def button(run):
    return run.slack.button("Approve", run.channel, run.ts)


async def whispers(world, words):
    await until(lambda: any(words in m["text"] for m in world.slack.private), words)


async def test_a_request_waits_over_a_restart_for_the_owner_and_acts_once(world):
    await world.start(**desk(world))
    run = world.post([Task("a", calls=[SEND]), Task("b")])
    request = await run.says("Approval needed: desk__send")
    assert '"to": "ops"' in request and "a\\u200bb" in request
    await run.posted("b")
    await run.shows("Waiting for approval")
    asked = len(run.script.calls)
    await world.restart(**desk(world))
    await run.click("Approve", "U2")
    await whispers(world, "Only the person who posted")
    await run.click("Approve", "UGUEST")
    await whispers(world, "full members")
    assert not made(world) and len(run.script.calls) == asked
    for _ in range(2):
        world.slack.click("Approve", run.channel, run.ts)
    assert "Tools: desk__send" in await run.posted("a")
    await whispers(world, "no longer open")
    await run.says("Approved by member-u1")
    assert made(world) == ["send"] and not button(run)
    assert run.text.count("Approval needed") == 1


async def test_an_approver_decides_each_call_by_itself(world):
    await world.start(**desk(world), approvers="U3")
    run = world.post([Task("a", calls=[SEND, SEND])])
    await run.click("Approve", "U3")
    await run.says("Approval needed", 2)
    await run.click("Deny", "U3")
    assert (await run.posted("a")).endswith("Tools: desk__send")
    assert made(world) == ["send"] and "denied this call" in run.outputs("a")[1]


async def test_a_stop_or_a_drop_voids_a_request(world):
    await world.start(**desk(world))
    run = world.post([Task("a", calls=[SEND])])
    _, message = await until(lambda: button(run))
    as_it_was = dict(message)
    run.reply("stop")
    await run.says("No longer open")
    assert not button(run)
    run.reply("resume")
    await run.says("Approval needed", 2)
    message.update(as_it_was)  # a screen that has not caught up
    run.steer(Steer(drop=["a"]))
    await run.answered()
    await run.says("No longer open")
    assert button(run)[1] is message
    await run.click("Approve")
    await whispers(world, "no longer open")
    assert not made(world)


async def test_a_server_keeps_to_its_channels_and_its_death_fails_one_call(world):
    await world.start(**desk(world, channels=["C1"], allow=["send", "crash"]))
    here = world.post([Task("a", calls=[("desk__crash", {}), SEND])])
    there = world.post([Task("a", calls=[SEND])], channel="C2")
    await here.answered()
    await there.answered()
    assert made(world) == ["crash", "send"] and here.text.count("Outcome unknown") == 1
    assert "desk__send" in here.script.calls[0].text
    assert "desk__send" not in there.script.calls[0].text
    assert "There is no tool" in there.outputs("a")[0]


async def test_a_call_that_a_crash_cuts_short_is_not_made_again(world):
    settings = desk(world, allow=["pid"])
    await world.spawn(**settings)
    run = world.post([Task("a", calls=[("desk__pid", {}), ("desk__stubborn", {"on": "ticket 7"})])])
    await run.click("Approve")
    await until(lambda: "stubborn" in made(world))
    server = int(re.search(r"\d+", run.outputs("a")[0])[0])
    try:
        await run.shows("desk__stubborn ticket 7")
        await world.kill()
    finally:
        os.kill(server, signal.SIGKILL)
    await world.start(**settings)
    await run.answered()
    assert made(world) == ["pid", "stubborn"] and run.text.count("Outcome unknown") == 1
    assert "outcome is unknown" in run.outputs("a")[1]


async def test_approving_a_fetch_covers_its_host_for_that_run_only(world, site, monkeypatch):  # noqa: F811
    def fetching(*paths):
        return [("fetch_url", {"url": f"{site.url}/{path}"}) for path in paths]

    monkeypatch.setattr(tools, "fetch_tool", partial(tools.fetch_tool, network=site.network))
    await world.start()
    run = world.post([Task("a", calls=fetching("1", "2")), Task("b", calls=fetching("3"))])
    assert "also allows 127.0.0.1" in await run.says("Approval needed", 2)
    assert not site.requests
    await run.click("Approve")
    await run.answered()
    await until(lambda: not button(run), "neither request has buttons")
    assert run.text.count("Approval needed") == 2
    other = world.post([Task("a", calls=fetching("4"))])
    await other.click("Deny")
    assert "Tools:" not in await other.posted("a")
    await world.post([Task("a", calls=fetching("5"))], f"Read <{site.url}>").posted("a")
    assert sorted(request.path for request in site.requests) == ["/1", "/2", "/3", "/5"]
