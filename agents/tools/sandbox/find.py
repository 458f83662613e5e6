"""Choose the first sandbox that proves, here and now, that it confines."""

import asyncio
import os
import platform
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from agents.tools.sandbox.bubblewrap import bubblewrap
from agents.tools.sandbox.caps import Caps
from agents.tools.sandbox.confined import Confinement, Place, Sandbox
from agents.tools.sandbox.host import Unavailable, readable
from agents.tools.sandbox.sandlock import sandlock
from agents.tools.sandbox.syscall_numbers import MACHINES

log = structlog.get_logger()

KINDS = (bubblewrap, sandlock)
HOW_TO_GET_ONE = (
    "On Linux, install bubblewrap 0.8 or later and allow it user namespaces, or run `make install` "
    "on kernel 6.12 or later. See docs/sandbox.md."
)


async def find_sandbox(
    data: Path,
    private: Sequence[Path] = (),
    caps: Caps | None = None,
    kinds: Sequence[Callable[[], Confinement]] = KINDS,
) -> Sandbox | None:
    """`data` is the data folder. `private` names other secrets on disk, such as `.env`."""
    sandbox, reasons = await try_sandboxes(data, private, caps, kinds)
    if sandbox:
        log.info("The shell is on", sandbox=sandbox.name, **reasons)
    else:
        log.warning("The shell is off: no sandbox works here", fix=HOW_TO_GET_ONE, **reasons)
    return sandbox


async def try_sandboxes(
    data: Path,
    private: Sequence[Path],
    caps: Caps | None = None,
    kinds: Sequence[Callable[[], Confinement]] = KINDS,
) -> tuple[Sandbox | None, dict[str, str]]:
    """The first that works, and why those before it do not."""
    caps = caps or Caps()
    reasons = {}
    for kind in kinds:
        try:
            confinement = await asyncio.to_thread(_set_up, kind, (data, *private))
            await _check(Sandbox(confinement, replace(caps, seconds=10)), data)
        except (Unavailable, OSError) as reason:
            reasons[kind.__name__] = str(reason)
        else:
            return Sandbox(confinement, caps), reasons
    return None, reasons


def _set_up(kind: Callable[[], Confinement], private: Sequence[Path]) -> Confinement:
    if platform.system() != "Linux" or platform.machine() not in MACHINES:
        raise Unavailable("it needs Linux on x86-64 or ARM64")
    for secret in private:
        for visible in readable():
            if secret.resolve().is_relative_to(visible.resolve()):
                raise Unavailable(f"commands could read {secret}: move it out of {visible}")
    return kind()


async def _check(sandbox: Sandbox, data: Path) -> None:
    """The short form of the conformance test."""
    stack = ExitStack()
    try:
        canary, argv = await asyncio.to_thread(_set_canaries, stack, data)
        before = await asyncio.to_thread(_state, canary)
        place = Place.under(canary.parent)
        finished = await sandbox.run(argv, place, keep=600)
        if finished.status or finished.output or finished.stopped:
            said = " ".join(finished.output.split())
            raise Unavailable(finished.stopped or said or f"exit status {finished.status}")
        if await asyncio.to_thread(_state, canary) != before:
            raise Unavailable("it can change a host file")
        if not await asyncio.to_thread((place.files / "alive").exists):
            raise Unavailable("it cannot write to the workspace")
    finally:
        await asyncio.to_thread(stack.close)


def _set_canaries(stack: ExitStack, data: Path) -> tuple[Path, list[str]]:
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="check-", dir=data))).absolute()
    canary = folder / "canary"
    canary.write_text("canary")
    port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    name = f"taskthread-{folder.name}"
    stack.enter_context(socket.create_server(f"\0{name}", family=socket.AF_UNIX))
    probe = Path(__file__).with_name("probe.py").read_text()
    targets = (canary, port, name, os.getpid())
    return canary, [sys.executable, "-I", "-S", "-c", probe, *map(str, targets)]


def _state(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
