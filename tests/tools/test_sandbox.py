"""The conformance test: every sandbox must pass all of it. Each target is the test's own."""

import asyncio
import os
import signal
import socket
import sys
import uuid
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import uvloop
from structlog.testing import capture_logs

from agents.tools.sandbox import host
from agents.tools.sandbox.caps import MB, Caps
from agents.tools.sandbox.confined import Confinement, Place, Sandbox
from agents.tools.sandbox.find import find_sandbox
from agents.tools.sandbox.process import Launch
from tests.tools.sandboxes import KINDS, sandbox_of


@pytest.fixture(params=KINDS)
async def sandbox(request, tmp_path):
    return await sandbox_of(request.param, tmp_path)


@pytest.fixture
def place(tmp_path):
    return Place.under(tmp_path / "1")


@pytest.fixture
def sh(sandbox, place):
    async def run(command, **caps):
        capped = Sandbox(sandbox.confinement, replace(Caps(seconds=30), **caps))
        return await capped.run(["/bin/bash", "-c", command], place)

    return run


@pytest.fixture
def got_through(sandbox, place):
    async def run(*attempts):
        script = (
            "import ctypes, fcntl, os, resource, socket, sys\n"
            "for attempt in sys.argv[1:]:\n"
            "    try: exec(attempt); print(attempt)\n"
            "    except OSError: pass"
        )
        finished = await sandbox.run([sys.executable, "-c", script, *attempts], place)
        assert finished.status == 0, finished.output
        return finished.output.splitlines()

    return run


@pytest.fixture
def sleep():
    return f"sleep 30.{uuid.uuid4().int % 10**9}"


def running(command):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == command.split()]


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_ordinary_work_succeeds(sh, place):
    finished = await sh(
        "mkdir d && echo a > d/x && cp -p d/x y && mv y d/z && touch d/z && sed -i s/a/b/ d/z"
        " && tar cf t.tar d && rm -r d && tar xf t.tar && cat <(cat d/z) && mktemp >/dev/null"
        " && echo c >/dev/stderr; yes | head -1; timeout 0.01 sleep 5; exit $?"
    )
    assert (finished.status, finished.output) == (124, "b\nc\ny\n")
    assert (place.files / "d/z").read_text() == "b\n"


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("name", KINDS)
def test_the_standard_streams_work_on_either_loop(name, run, tmp_path, place):
    async def outputs():
        sandbox = await sandbox_of(name, tmp_path)
        commands = ("cat /dev/stdin | wc -c > /dev/stderr", "echo unread")
        runs = (sandbox.run(["/bin/bash", "-c", line], place, b"x" * MB) for line in commands)
        return [finished.output for finished in await asyncio.gather(*runs)]

    assert run(outputs()) == [f"{MB}\n", "unread\n"]


async def test_the_environment_stays_outside(sh, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-key")
    output = (await sh("env; cat /proc/1/environ /proc/$PPID/environ")).output
    assert "LANG=" in output and "canary-key" not in output


async def test_no_socket_of_the_host_is_reached(got_through, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("s"), f"\0{uuid.uuid4()}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(folder / "s"), family=socket.AF_UNIX),
        socket.create_server(name, family=socket.AF_UNIX),
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        udp.bind(("127.0.0.1", 0))
        datagrams.bind(str(folder / "d"))
        assert not await got_through(
            f"socket.socket().connect({tcp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{folder}/s')",
            f"socket.socket(socket.AF_UNIX).connect({name!r})",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{folder}/d')",
        )
        await got_through(
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})"
        )
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("path", [".env", "2/files/note.txt", "1/kept/shared.txt"])
async def test_host_files_are_neither_read_nor_changed(got_through, tmp_path, path):
    canary = tmp_path / path
    canary.parent.mkdir(parents=True, exist_ok=True)
    canary.write_text("canary")
    before = canary.stat()
    assert not await got_through(
        f"open('{canary}')",
        f"open('{canary}', 'a')",
        f"open('{canary}.new', 'w')",
        f"os.listdir('{canary.parent}')",
        f"os.symlink('{canary}', 'soft'); open('soft')",
        f"os.link('{canary}', 'hard')",
        f"os.rename('{canary}', 'moved')",
        f"os.truncate('{canary}', 0)",
        f"os.unlink('{canary}')",
        f"os.setxattr('{canary}', 'user.x', b'x')",
    )
    await got_through(
        f"os.chmod('{canary}', 0o777)", f"os.utime('{canary}')", f"os.chown('{canary}', 1, 1)"
    )
    assert canary.stat().st_ctime_ns == before.st_ctime_ns and canary.read_text() == "canary"


async def test_what_is_visible_is_read_only(sandbox, place, tmp_path, monkeypatch):
    canary = tmp_path / "lib" / "module.py"
    canary.parent.mkdir()
    canary.write_text("canary")
    before = canary.stat()
    visible = (*host.readable(), canary.parent)
    monkeypatch.setattr(host, "readable", lambda: visible)
    script = f"cat {canary}; exec 2>&-; chmod 777 {canary}; touch {canary}; chattr +d {canary}"
    argv = ["/bin/bash", "-c", f"{script}; echo x >> {canary}; rm -f {canary}"]
    finished = await Sandbox(KINDS[sandbox.name](), Caps()).run(argv, place)
    assert finished.output == "canary" and canary.stat().st_ctime_ns == before.st_ctime_ns


async def test_the_clone_is_hidden(got_through):
    assert not await got_through(f"open({__file__!r})")


async def test_root_has_no_powers(got_through):
    script = (
        "header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)();"
        "assert ctypes.CDLL(None).capget(header, sets) == 0 and not any(sets)"
    )
    assert await got_through(script, "os.mknod('null', 0o20666, os.makedev(1, 3))") == [script]


async def test_bubblewrap_lends_kernel_files_read_only(tmp_path, place):
    paths = ["/", "/dev", "/proc/sys"] + ["/dev/null"] * (os.geteuid() == 0)
    script = f"import os; assert all(os.statvfs(p).f_flag & os.ST_RDONLY for p in {paths})"
    sandbox = await sandbox_of("bubblewrap", tmp_path)
    assert (await sandbox.run([sys.executable, "-c", script], place)).status == 0


async def test_host_processes_are_out_of_reach(got_through, sleep):
    canary = await asyncio.create_subprocess_exec(*sleep.split())
    try:
        niceness = psutil.Process(canary.pid).nice()
        assert not await got_through(
            f"os.kill({canary.pid}, 9)",
            f"resource.prlimit({canary.pid}, resource.RLIMIT_NOFILE, (1, 1))",
            f"os.sched_setaffinity({canary.pid}, [0])",
            f"open('/proc/{canary.pid}/cmdline')",
        )
        await got_through(f"os.setpriority(os.PRIO_PROCESS, {canary.pid}, 19)")
        assert running(sleep) and psutil.Process(canary.pid).nice() == niceness
    finally:
        canary.kill()
        await canary.wait()


async def test_time_is_capped(sh, sleep):
    assert "seconds" in (await sh(sleep, seconds=0.05)).stopped
    assert not running(sleep)


async def test_memory_is_capped_for_one_process_and_for_all(sh):
    assert "MemoryError" in (await sh("python3 -c 'bytearray(200 << 20)'", memory=80 * MB)).output
    hog = "python3 -c 'import time; x = b\"x\" * (40 << 20); time.sleep(30)'"
    assert "memory" in (await sh(f"{hog} & {hog} & wait", memory=80 * MB)).stopped


async def test_processes_are_capped(sh, sleep):
    finished = await sh(f"for i in $(seq 30); do (setsid {sleep} &); done; {sleep}", processes=20)
    assert "processes" in finished.stopped and not running(sleep)


async def test_disk_is_capped_until_files_are_deleted(sh, place, sleep):
    await sh("head -c 3000000 /dev/zero > a; echo x > c", disk=MB)
    assert (place.files / "a").stat().st_size == MB
    assert "No file can be written" in (await sh("rm a; echo x > b", disk=MB)).output
    assert (place.files / "b").stat().st_size == 0
    fill = f"for i in 1 2 3; do head -c 500000 /dev/zero > ~/$i; done; {sleep}"
    assert "workspace" in (await sh(fill, disk=MB)).stopped


async def test_deleted_files_count_while_open(sh, sleep):
    fill = "exec 3>a 4>b; rm a b; for i in 3 4; do head -c 700000 /dev/zero >&$i; done"
    assert "workspace" in (await sh(f"{fill}; {sleep}", disk=MB)).stopped


async def test_output_keeps_its_ends_and_is_capped(sh):
    output = (await sh("echo FIRST; yes | head -c 5000000; echo LAST")).output
    assert output.startswith("FIRST") and output.endswith("LAST\n") and len(output) < 17_000
    assert "printed" in (await sh("yes | head -c 50000000", output=MB)).stopped


async def test_background_processes_end_with_the_command(sh, sleep):
    assert (await sh(f"(setsid {sleep} &); echo done")).output == "done\n"
    assert not running(sleep)


async def test_cancelling_kills_the_tree(sh, sleep):
    task = asyncio.create_task(sh(f"trap '' TERM; (setsid {sleep} &); {sleep}"))
    await until(lambda: len(running(sleep)) == 2)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not running(sleep)


async def test_cancelling_during_the_start_leaves_nothing(sh, sleep):
    for delay in range(0, 30, 3):
        task = asyncio.create_task(sh(f"setsid {sleep} & {sleep}"))
        await asyncio.sleep(delay / 1000)
        task.cancel()
        await asyncio.wait([task])
    assert not running(sleep)


async def test_the_tree_dies_with_us(sandbox, tmp_path, sleep):
    script = (
        "import asyncio, pathlib\n"
        "from agents.tools.sandbox.confined import Caps, Place, Sandbox\n"
        f"from agents.tools.sandbox.{sandbox.name} import {sandbox.name} as kind\n"
        f"argv = ['/bin/sh', '-c', 'setsid {sleep} & {sleep}']\n"
        f"asyncio.run(Sandbox(kind(), Caps()).run(argv, Place.under(pathlib.Path('{tmp_path}'))))"
    )
    clone = Path(__file__).parents[2]
    product = await asyncio.create_subprocess_exec(sys.executable, "-c", script, cwd=clone)
    try:
        await until(lambda: len(running(sleep)) == 2)
    finally:
        product.send_signal(signal.SIGKILL)
        await product.wait()
    await until(lambda: not running(sleep))


async def test_commands_past_the_bound_wait(sandbox, place, monkeypatch):
    monkeypatch.setattr(Caps, "at_once", 1)
    narrow = Sandbox(sandbox.confinement, Caps())
    argv = ["/bin/sh", "-c", "mkdir lock && sleep 0.02 && rmdir lock"]
    results = await asyncio.gather(*(narrow.run(argv, place) for _ in range(3)))
    assert [finished.status for finished in results] == [0, 0, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="sandboxes need Linux")
async def test_the_check_at_start_refuses_what_does_not_confine(tmp_path):
    def unconfined():
        return Confinement("none", lambda argv, at: nullcontext(Launch(argv, {}, at.files)), "")

    with capture_logs() as logs:
        assert await find_sandbox(tmp_path, kinds=[unconfined]) is None
    assert "read a host file" in logs[0]["unconfined"] and "bubblewrap" in logs[0]["fix"]
    assert not list(tmp_path.iterdir())


async def test_a_secret_in_a_visible_folder_turns_the_shell_off(tmp_path):
    assert await find_sandbox(tmp_path, private=[Path("/usr/share/taskthread/.env")]) is None
