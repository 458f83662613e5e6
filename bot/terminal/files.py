"""Files into and out of a run in the terminal."""

import asyncio
import filecmp
import itertools
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import unquote_to_bytes

from agents.runs import notices
from agents.runs.run import Attachment
from agents.tools.names import numbered, safe_name
from agents.tools.tool import ToolError


def attachment(path: Path) -> Attachment:
    source = path.absolute().as_uri()  # a file's name need not be valid Unicode
    return Attachment(0, safe_name(path.name), source, path.stat().st_size)


async def read(attached: Attachment) -> AsyncIterator[bytes]:
    path = Path(os.fsdecode(unquote_to_bytes(attached.source.removeprefix("file://"))))
    try:
        with await asyncio.to_thread(path.open, "rb") as file:
            while chunk := await asyncio.to_thread(file.read, 2**20):
                yield chunk
    except OSError as error:
        raise ToolError(f"I could not read it: {error.strerror}.") from None


def save(shared: notices.Shared, folder: Path) -> str:
    """Never over another file. Returns a line that says where it is."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            target = folder / numbered(shared.name, number)
            if not os.path.lexists(target):  # a dangling link would lead the copy elsewhere
                shutil.copyfile(shared.path, target)
            if target.is_file() and filecmp.cmp(shared.path, target, shallow=False):
                break
    except OSError as error:
        return f"Cannot save {shared.name} in {folder}: {error.strerror}. It is at {shared.path}"
    return f"Saved {target}"
