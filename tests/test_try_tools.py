"""`taskthread try` with files and approvals."""

import asyncio
from asyncio.subprocess import PIPE

from agents.runs.notices import Shared
from bot.terminal import files
from tests.standins.script import Task
from tests.tools.test_in_slack import share
from tests.tools.test_in_slack_approvals import SEND, desk, made
from tests.world import until


async def test_a_file_goes_in_is_worked_on_in_the_shell_and_comes_out(world):
    (world.folder / "my list.txt").write_text("b\na\n")
    sort = ("shell", {"command": "sort 'my list.txt' > sorted.txt"})
    script = world.script([Task("a", calls=[sort, share("sorted.txt")])])
    options = "--file", "my list.txt", "--output", "out/new"
    process = await world.launch("try", *options, script.mark("OBJ"), stdout=PIPE)
    answer, _ = await asyncio.wait_for(process.communicate(), 60)
    assert (process.returncode, answer.decode().strip()) == (0, script.mark("ANS", 0))
    assert (world.folder / "out/new/sorted.txt").read_text() == "a\nb\n"
    assert "Saved out/new/sorted.txt" in world.log and "Tools: shell, share_file" in world.log
    assert "Have code run before you answer" in script.calls[0].text
    assert "read_channel" not in script.calls_for("a")[0].tools


async def test_a_request_takes_a_typed_verdict_and_is_denied_once_nobody_is_there(world):
    calls = [("desk__send", {"n": 1}), ("desk__pid", {}), SEND]
    script = world.script([Task("a", calls=calls)])
    env = world.environment(**desk(world))
    process = await world.launch("try", script.mark("OBJ"), env=env, stdin=PIPE)
    for n, line in enumerate((b"Approve\n", b"no\n", b""), 1):
        await until(lambda n=n: world.log.count("Type “approve”") == n, f"request {n}", 60)
        process.stdin.write(line)
    process.stdin.close()
    assert await asyncio.wait_for(process.wait(), 60) == 0
    assert made(world) == ["send"] and world.log.count("nobody is here to approve") == 1


def test_a_shared_file_is_saved_over_nothing_and_through_no_link(tmp_path):
    (kept := tmp_path / "kept").write_text("new")
    (out := tmp_path / "out").mkdir()
    (out / "a.txt").write_text("old")
    (out / "a-2.txt").symlink_to(tmp_path / "elsewhere")
    for _ in range(2):
        assert files.save(Shared("a.txt", str(kept)), out) == f"Saved {out / 'a-3.txt'}"
    assert (out / "a.txt").read_text() == "old" and not (tmp_path / "elsewhere").exists()
