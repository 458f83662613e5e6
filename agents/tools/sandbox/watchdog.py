"""Caps on a whole process tree. The kernel's own are for one process, and root ignores some."""

import asyncio
import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agents.tools.folder import Folder
from agents.tools.sandbox.caps import MB, Caps

PAUSE = 0.1
_BLOCK = 4096


async def watch(pid: int, caps: Caps, writable: Sequence[Path]) -> str:
    """Returns when a cap is passed, and says which."""
    unnamed = 0

    async def tree() -> str:
        nonlocal unnamed
        while True:
            await asyncio.sleep(PAUSE)
            threads, memory, unnamed = await asyncio.to_thread(_tree_use, pid, caps)
            if threads > caps.processes:
                return f"it ran more than {caps.processes} processes and threads"
            if memory > caps.memory:
                return f"it used more than {caps.memory // MB} MB of memory"

    async def disk() -> str:
        took = 0.0
        while True:
            await asyncio.sleep(max(PAUSE, 2 * took))  # a large workspace must not cost a core
            began = time.monotonic()
            if await asyncio.to_thread(is_full, writable, caps, unnamed):
                return f"the workspace is past {caps.disk // MB} MB or {caps.files:,} files"
            took = time.monotonic() - began

    checks = (asyncio.create_task(tree()), asyncio.create_task(disk()))
    try:
        done, _ = await asyncio.wait(
            checks, timeout=caps.seconds, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        for check in checks:
            check.cancel()
    return done.pop().result() if done else f"it ran for more than {caps.seconds:g} seconds"


def is_full(folders: Sequence[Path], caps: Caps, size: int = 0) -> bool:
    """A folder that cannot be measured counts as full, or it could hide anything."""
    entries = (status for folder in folders for _, status in Folder(folder).walk(strict=True))
    try:
        for count, status in enumerate(entries, 1):
            size += max(status.st_blocks * 512, _BLOCK)
            if size > caps.disk or count > caps.files:
                return True
    except OSError:
        return True
    return size > caps.disk


def _tree_use(pid: int, caps: Caps) -> tuple[int, int, int]:
    """Threads, resident bytes, and bytes in open files that have no name."""
    import psutil

    threads = memory = 0
    unnamed: dict[tuple[int, int], int] = {}
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in (top, *top.children(recursive=True)):
            with suppress(psutil.Error, OSError):
                threads += process.num_threads()
                memory += process.memory_info().rss
                unnamed |= _unnamed_files(process.pid)
            if threads > caps.processes:
                break
    return threads, memory, sum(unnamed.values())


def _unnamed_files(pid: int) -> dict[tuple[int, int], int]:
    sizes = {}
    with os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                status = descriptor.stat()
                if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                    sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
    return sizes
