import json

import pytest

from agents.runs.run import State
from bot import cli
from tests.standins.script import Steer, Task


async def test_the_trail_of_a_live_run_and_of_its_end(world, command, mcp_config):
    await world.start(mcp_config=mcp_config(mail={"cwd": str(world.folder)}), approvers="U2")
    calls = [("mail__send", {"to": "first"}), ("mail__send", {"to": "second"})]
    run = world.post([Task("a", calls=calls)], "Mail \x1b[2Jthem\nRun 2: forged")
    await run.says("Approval needed")
    live = json.loads((await command("show", 1, "--json")).out)
    assert [(use["ok"], use["output"]) for use in live["tools"]] == [(None, None)]
    assert not live["approvals"]

    await run.click("Approve", "U2")
    await run.says("Approval needed", 2)
    run.steer(Steer())
    await run.click("Deny")
    await run.answered()
    trail = json.loads((await command("show", 1, "--json")).out)
    assert [(a["verdict"], a["decided_by"], a["arguments"]) for a in trail["approvals"]] == [
        ("approved", "U2", {"to": "first"}),
        ("denied", "U1", {"to": "second"}),
    ]
    assert [use["ok"] for use in trail["tools"]] == [True, False]
    assert [steer["author"] for steer in trail["steers"]] == ["U1"]
    assert round(sum(call["cost_usd"] for call in trail["calls"]), 6) == trail["cost_usd"] > 0

    text = (await command("show", 1)).out
    assert text.index("Approved by U2: mail__send") < text.index('out │ {"to": "first"}')
    assert "\x1b" not in text and "\nRun 2" not in text and "│ Run 2: forged" in text


@pytest.mark.sqlite
async def test_runs_lists_and_filters(world, command):
    before = await command("runs", "--json")
    assert (before.status, before.out) == (0, "[]\n") and not (world.folder / "data").exists()
    await world.start()
    await world.post(text="First\nobjective").answered()
    await world.post([Task("a", held=True)], "Second", channel="C2").working_on("a")

    async def ids(*options):
        return [run["id"] for run in json.loads((await command("runs", "--json", *options)).out)]

    assert await ids() == [2, 1]
    assert await ids("--limit", 1) == await ids("--state", "working") == [2]
    assert await ids("--channel", "C1") == [1] and await ids("--try") == []
    table = (await command("runs")).out.splitlines()
    assert len(table) == 3 and "answered" in table[2] and "First objective" in table[2]
    missing = await command("show", 3)
    assert missing.status == 2 and "There is no run 3" in missing.err
    assert tuple(State) == cli.STATES
