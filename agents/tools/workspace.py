"""One folder for each run: its files, its commands' home, and copies of what it shared."""

import asyncio
import hashlib
import itertools
import os
import shutil
import stat
import subprocess
import threading
import uuid
from collections.abc import AsyncIterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from agents.tools.folder import Folder, Parts, is_plain
from agents.tools.names import is_litter, numbered, printable, safe_name
from agents.tools.sandbox.caps import MB
from agents.tools.sandbox.confined import Place
from agents.tools.tool import ToolError

MAX_FILE = 100 * MB


class TooLarge(ToolError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is larger than the limit of {MAX_FILE // MB} MB.")


class Workspace:
    """Every method blocks: call it in a thread."""

    def __init__(self, folder: Path, lock: threading.Lock) -> None:
        self.place = Place.under(folder)
        self.files = Folder(self.place.files)
        self.kept = folder / "kept"  # out of every command's reach
        self.lock = lock  # held from looking at a name to replacing it

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Where a file is written before anyone can see it."""
        self.place.make()
        self.kept.mkdir(exist_ok=True)
        path = self.kept / f"draft-{uuid.uuid4().hex}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def read(self, parts: Parts) -> bytes:
        with self.files.open(parts) as file:
            return b"".join(chunks_of(file, "/".join(parts)))

    def write(self, parts: Parts, data: bytes) -> None:
        with self.draft() as draft:
            draft.write_bytes(data)
            self.files.move_in(draft, parts)

    def adopt(self, draft: Path, parts: Parts) -> Parts:
        """Moves a draft in beside what is there, and returns the name that its content has."""
        with draft.open("rb") as file:
            content = digest(file)
        with self.lock:
            for number in itertools.count(1):
                candidate = (*parts[:-1], numbered(parts[-1], number))
                try:
                    status = self.files.status(candidate)
                except FileNotFoundError:
                    self.files.move_in(draft, candidate)
                    break
                if is_plain(status) and status.st_size == draft.stat().st_size:
                    with self.files.open(candidate) as file:
                        if digest(file) == content:
                            break
        return candidate

    def entries(self, top: Parts, limit: int) -> tuple[list[tuple[str, int]], bool]:
        """The shallowest files' paths and sizes, and whether there are more."""
        found = (
            (printable("/".join(parts)), status.st_size)
            for parts, status in self.files.walk(top, is_litter)
            if stat.S_ISREG(status.st_mode)
        )
        first = list(itertools.islice(found, limit + 1))
        return sorted(first[:limit]), len(first) > limit


class Workspaces:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._locks = [threading.Lock() for _ in range(64)]

    def of(self, run_id: int) -> Workspace:
        return Workspace(self._root / str(run_id), self._locks[run_id % len(self._locks)])

    async def add(self, run_id: int, name: str, chunks: AsyncIterable[bytes]) -> str:
        """Stores an attachment and returns its name. Raises `TooLarge` past `MAX_FILE`."""
        workspace, name, size = self.of(run_id), safe_name(name), 0
        stack = ExitStack()
        try:
            draft = await asyncio.to_thread(stack.enter_context, workspace.draft())
            file = stack.enter_context(await asyncio.to_thread(draft.open, "wb"))
            async for chunk in chunks:
                size += len(chunk)
                if size > MAX_FILE:
                    raise TooLarge(name)
                await asyncio.to_thread(file.write, chunk)
            await asyncio.to_thread(file.close)
            return (await asyncio.to_thread(workspace.adopt, draft, (name,)))[0]
        finally:
            await asyncio.to_thread(stack.close)

    async def listing(self, run_id: int, limit: int = 50) -> tuple[str, ...]:
        """Paths for a prompt. If there are more than `limit`, a last entry says so."""
        # Most runs have no folder, and this one look-up is far cheaper than a thread.
        if not os.access(f"{self._root}/{run_id}", os.F_OK):
            return ()
        entries, more = await asyncio.to_thread(self.of(run_id).entries, (), limit)
        paths = tuple(path[:300] for path, _ in entries)
        return (*paths, "(and more)") if more else paths

    async def run_ids(self) -> tuple[int, ...]:
        folders = await asyncio.to_thread(lambda: list(self._root.glob("*")))
        return tuple(sorted(int(folder.name) for folder in folders if folder.name.isdecimal()))

    async def remove(self, run_id: int) -> None:
        await asyncio.to_thread(erase, self._root / str(run_id))


def erase(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        if not folder.exists():
            return
        # A command left folders that are locked, or too deep for shutil.
        unlock = ("-type", "d", "!", "-perm", "-700", "-exec", "chmod", "700", "{}", ";")
        subprocess.run(["find", folder, *unlock], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True, check=True)


def chunks_of(file: BinaryIO, name: str) -> Iterator[bytes]:
    """Counts as it reads, since a command may still be adding to the file."""
    while chunk := file.read(MB):
        if file.tell() > MAX_FILE:
            raise TooLarge(name)
        yield chunk


def digest(file: BinaryIO) -> str:
    summary = hashlib.sha256()
    for chunk in chunks_of(file, "The file"):
        summary.update(chunk)
    return summary.hexdigest()
