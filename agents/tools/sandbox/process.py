"""Run one process tree to its end, within its caps, keeping the two ends of its output."""

import asyncio
import os
import signal
from asyncio import StreamReader
from asyncio.subprocess import Process
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from agents.tools.sandbox.caps import MB, Caps
from agents.tools.sandbox.watchdog import watch


@dataclass(frozen=True, slots=True)
class Launch:
    argv: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    descriptors: tuple[int, ...] = ()
    stop: signal.Signals = signal.SIGKILL  # sent to the process group, it ends the whole tree


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: str  # both streams; a line stands for the middle if that was left out
    stopped: str = ""  # the cap that was passed, in words


@dataclass(slots=True)
class _Ends:
    keep: int
    start: bytearray = field(default_factory=bytearray)
    end: bytearray = field(default_factory=bytearray)
    total: int = 0

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        room = self.keep // 2 - len(self.start)
        self.start += chunk[:room]
        self.end += chunk[room:]
        del self.end[: -(self.keep // 2)]

    def text(self) -> str:
        missing = self.total - len(self.start) - len(self.end)
        gap = f"\n[{missing:,} bytes left out]\n".encode() if missing else b""
        return (self.start + gap + self.end).decode(errors="replace")


async def supervise(
    launch: Launch, caps: Caps, writable: Sequence[Path], stdin: bytes, keep: int
) -> Finished:
    """No process of the tree is left when this returns or is cancelled."""
    start = asyncio.create_task(_start(launch, stdin))
    ends = _Ends(keep)
    try:
        process, output = await asyncio.shield(start)
        racers = (
            asyncio.create_task(_listen(process, output, ends, caps)),
            asyncio.create_task(watch(process.pid, caps, writable)),
        )
        try:
            done, _ = await asyncio.wait(racers, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for racer in racers:
                racer.cancel()
            await asyncio.wait(racers)
    finally:
        status = await asyncio.shield(_end(start, launch.stop))
    return Finished(status, ends.text(), max(racer.result() for racer in done))


async def _start(launch: Launch, stdin: bytes) -> tuple[Process, StreamReader]:
    # Real pipes: uvloop's own are sockets, which cannot be opened as /dev/stdout, and which
    # make bash believe that it is a remote login.
    loop, output = asyncio.get_running_loop(), StreamReader()
    with ExitStack() as theirs:
        reader, their_output = os.pipe()
        theirs.callback(os.close, their_output)
        protocol = asyncio.StreamReaderProtocol(output)
        await loop.connect_read_pipe(lambda: protocol, os.fdopen(reader, "rb", 0))
        their_input, writer = os.pipe()
        theirs.callback(os.close, their_input)
        feed, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(writer, "wb", 0))
        feed.write(stdin)
        feed.close()
        process = await asyncio.create_subprocess_exec(
            *launch.argv,
            env=launch.environment,
            cwd=launch.folder,
            pass_fds=launch.descriptors,
            stdin=their_input,
            stdout=their_output,
            stderr=their_output,
            start_new_session=True,
        )
    return process, output


async def _listen(process: Process, output: StreamReader, ends: _Ends, caps: Caps) -> str:
    while chunk := await output.read(MB):
        ends.add(chunk)
        if ends.total > caps.output:
            return f"it printed more than {caps.output // MB} MB"
    await process.wait()
    return ""


async def _end(start: asyncio.Task[tuple[Process, StreamReader]], stop: signal.Signals) -> int:
    process, output = await start
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
    while await output.read(MB):
        pass
    status = await process.wait()
    return status if status >= 0 else 128 - status
