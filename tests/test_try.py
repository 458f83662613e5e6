"""`taskthread try`, as a process. TEST_COMMAND names another installation to test."""

import asyncio
import contextlib
import os
import pty
import signal
from asyncio.subprocess import PIPE

import pytest

from tests.standins.openai import Reply
from tests.standins.script import Steer, Task
from tests.world import Run, until


async def attempt(world, script, env=None, **options):
    options = {"stdout": PIPE, "stderr": PIPE, **options}
    process = await world.launch("try", f"Look into {script.mark('OBJ')}", env=env, **options)
    return process, Run(world.slack, script, "", "")


async def ended(process, given=None):
    out, err = await asyncio.wait_for(process.communicate(given), 30)
    assert b"Traceback" not in (err or b"")
    return process.returncode, (out or b"").decode(), (err or b"").decode()


async def test_in_a_pipe_the_answer_alone_goes_to_stdout(world):
    script = world.script([Task("a"), Task("b")], answer="# Größe\n\ta\x1b[2Jb")
    script.plans({"question": "Which one?"})
    env = world.environment(max_tasks=2, PYTHONIOENCODING="ascii")
    process = await world.launch("try", env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    status, out, err = await ended(process, f"Look into {script.mark('OBJ')}\n".encode())
    assert (status, out) == (0, f"{script.mark('ANS', 0)} # Größe\n\ta[2Jb\n")
    assert all(script.mark("RES", key) in err for key in "ab") and "\x1b" not in err
    assert "Nobody is here" in script.calls[-1].text


@pytest.mark.parametrize(
    ("status", "words"), [(1, "no credit"), (2, "TASKTHREAD_MAX_USD must be"), (3, "Not achieved")]
)
async def test_the_exit_status_says_how_it_ended(world, status, words):
    script = world.script()
    if status == 1:
        script.fails("plan", Reply(fault="quota"))
    script.plans({"answer": "It cannot be done", "outcome": "failed"})
    env = world.environment(max_usd="much" if status == 2 else 2)
    found, out, err = await ended((await attempt(world, script, env))[0])
    assert (found, out) == (status, "It cannot be done\n" * (status == 3)) and words in err
    assert status != 2 or err.count("\n") == 1
    assert "resume" not in err


async def test_a_line_on_stdin_steers_and_ctrl_c_stops(world):
    process, run = await attempt(world, world.script([Task("a", held=True)]), stdin=PIPE)
    await run.working_on("a")
    run.hold("b")
    process.stdin.write(f"{run.steering(Steer(add=[Task('b')], drop=['a']))}\n".encode())
    await run.working_on("b")
    process.send_signal(signal.SIGINT)
    status, out, err = await ended(process)
    assert (status, out) == (130, "") and "Plan changed" in err and "Stopped" in err


@pytest.mark.parametrize(("stream", "status"), [("stdout", 1), ("stderr", 0)])
async def test_a_reader_that_has_gone_causes_no_traceback(world, stream, status):
    reader, writer = os.pipe()
    os.close(reader)
    script = world.script([Task("a")])
    process, _ = await attempt(world, script, **{stream: writer})
    os.close(writer)
    found, out, err = await ended(process)
    assert found == status and "Broken" not in err
    assert stream == "stdout" or script.mark("ANS", 0) in out


async def test_a_terminal_shows_the_live_plan_and_takes_typed_lines(world):
    ours, theirs = pty.openpty()
    screen = bytearray()

    def read():
        with contextlib.suppress(OSError):
            screen.extend(os.read(ours, 2**16))

    async def shows(text):
        await until(lambda: text.encode() in screen, f"the screen shows {text!r}")

    asyncio.get_running_loop().add_reader(ours, read)
    script, env = world.script([Task("a", held=True)]), world.environment(TERM="xterm")
    try:
        process, run = await attempt(world, script, env, stdin=theirs, stderr=theirs)
        await shows(script.mark("T", "a"))
        await shows("type to steer")
        os.write(ours, b"Be brief\r")
        await shows("The plan stands")
        await until(lambda: b"type to steer" in screen.rpartition(b"stands")[2], "a new prompt")
        os.write(ours, b"\x03")
        assert (await ended(process))[:2] == (130, "")
        await shows("Stopped")
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        os.close(theirs)
    assert "Be brief" in run.prompts
