"""The tools that read, write, list and share a run's files."""

import asyncio
import errno
import stat
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel, Field

from agents.tools.copies import bring, snapshot
from agents.tools.define import define
from agents.tools.documents import Documents, plain_text
from agents.tools.folder import NotPlain, Parts
from agents.tools.names import parse_path
from agents.tools.pages import page_of
from agents.tools.tool import Output, Scene, Tool, ToolError
from agents.tools.workspace import MAX_FILE, TooLarge, Workspace, Workspaces

# The latest runs of the channel, and the given one if it is of the channel too.
Earlier = Callable[[Scene, int], Awaitable[Sequence[int]]]

MAX_LISTED = 200
IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_TABLE_ADVICE = (
    "\n[Before you calculate, check the separator, the decimal mark, and any title, total or "
    "hidden rows. In your result, say which rows you skipped or changed.]"
)


class Named(BaseModel):
    path: str = Field(min_length=1, max_length=4096)


class Read(Named):
    page: int = Field(1, ge=1)


class Write(Named):
    content: str


class Edit(Named):
    old: str = Field(min_length=1)
    new: str


class Listing(BaseModel):
    path: str = Field(".", max_length=4096)


class Bring(BaseModel):
    run: int


def file_tools(workspaces: Workspaces, documents: Documents, earlier: Earlier) -> list[Tool]:
    files = _Files(workspaces, documents, earlier)
    read = (
        "Read a file in the workspace: text, CSV, PDF, DOCX, XLSX, PPTX or an image. "
        "Long text comes in pages."
    )
    write = "Create or replace a text file in the workspace. Folders are made as needed."
    edit = "Replace `old` with `new` in a text file. `old` must match exactly one place."
    share = (
        "Give a finished file to the people in the thread; a folder goes as a zip. "
        "They see no file until you share it."
    )
    return [
        define("read_file", read, Read, files.read),
        define("write_file", write, Write, files.write),
        define("edit_file", edit, Edit, files.edit),
        define(
            "list_files", "List the files in the workspace, or in a folder.", Listing, files.show
        ),
        define("share_file", share, Named, files.share),
        define(
            "bring_files", "Copy in the files of an earlier run, by its number.", Bring, files.bring
        ),
    ]


@dataclass(frozen=True, slots=True)
class _Files:
    workspaces: Workspaces
    documents: Documents
    earlier: Earlier

    async def read(self, call: Read, scene: Scene) -> Output:
        with self._at(call.path, scene) as (workspace, parts):
            data = await asyncio.to_thread(workspace.read, parts)
        name = parts[-1].lower()
        if data and name.endswith(IMAGES):
            return Output(f"The image {call.path}", (await self.documents.image(data, call.path),))
        text = await self.documents.text(data, call.path)
        page = "".join(await asyncio.to_thread(page_of, text, call.page))
        if not page:
            return Output(f"[{call.path} has no text.]")
        return Output(page + _TABLE_ADVICE if name.endswith(_TABLES) and call.page == 1 else page)

    async def write(self, call: Write, scene: Scene) -> Output:
        with self._at(call.path, scene) as (workspace, parts):
            size = await asyncio.to_thread(_write, workspace, parts, call)
        return Output(f"Wrote {call.path} ({size:,} bytes).")

    async def edit(self, call: Edit, scene: Scene) -> Output:
        with self._at(call.path, scene) as (workspace, parts):
            await asyncio.to_thread(_edit, workspace, parts, call)
        return Output(f"Edited {call.path}.")

    async def show(self, call: Listing, scene: Scene) -> Output:
        with self._at(call.path, scene) as (workspace, parts):
            return Output(await asyncio.to_thread(_listing, workspace, parts))

    async def share(self, call: Named, scene: Scene) -> Output:
        with self._at(call.path, scene) as (workspace, parts):
            shared, left_out = await asyncio.to_thread(snapshot, workspace, parts)
        text = f"Shared {shared.name}.{_some('Left out, as links or special files', left_out)}"
        return Output(text, shared=(shared,))

    async def bring(self, call: Bring, scene: Scene) -> Output:
        runs = await self.earlier(scene, call.run)
        if call.run not in runs:
            choices = _some("Earlier runs", [str(run) for run in runs]) or " There is none."
            raise ToolError(f"Run {call.run} is not an earlier run in this channel.{choices}")
        with self._at(".", scene) as (workspace, _):
            copied, left = await asyncio.to_thread(bring, self.workspaces.of(call.run), workspace)
        if not copied and not left:
            raise ToolError(f"Run {call.run} has no files, or they have been removed.")
        return Output((_some("Copied", copied) + _some("Could not copy", left)).strip())

    @contextmanager
    def _at(self, path: str, scene: Scene) -> Iterator[tuple[Workspace, Parts]]:
        workspace = self.workspaces.of(scene.run_id)
        try:
            yield workspace, parse_path(path, workspace.place.files)
        except OSError as error:
            raise ToolError(_explain(error, path)) from None


def _explain(error: OSError, path: str) -> str:
    """In our own words: the system's would name paths on the host."""
    if isinstance(error, FileNotFoundError):
        return f"There is no {path}. list_files shows what there is."
    if isinstance(error, IsADirectoryError):
        return f"{path} is a folder. Name a file in it."
    if isinstance(error, NotPlain) or error.errno == errno.ELOOP:
        return f"{path} is a link or a special file. Use a plain file, or a copy."
    if isinstance(error, NotADirectoryError):
        return f"A part of {path} is a file or a link, not a folder."
    return f"Cannot use {path}: {error.strerror}."


def _write(workspace: Workspace, parts: Parts, call: Write) -> int:
    data = _encoded(call.content, call.path)
    with workspace.lock:
        workspace.write(parts, data)
    return len(data)


def _edit(workspace: Workspace, parts: Parts, call: Edit) -> None:
    with workspace.lock:
        text = plain_text(workspace.read(parts))
        if text is None:
            raise ToolError(f"{call.path} is not UTF-8 text. Change it with a script.")
        old, new = call.old, call.new
        if text.count("\n") == text.count("\r\n") > 0:  # models leave out carriage returns
            old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
        if old not in text:
            raise ToolError(f"`old` is not in {call.path}. Read the file and copy it exactly.")
        if text.find(old) != text.rfind(old):
            raise ToolError(f"`old` is in {call.path} more than once. Include the lines around it.")
        workspace.write(parts, _encoded(text.replace(old, new), call.path))


def _encoded(text: str, path: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise ToolError(
            "The text holds half of a surrogate pair. Write whole characters."
        ) from None
    if len(data) > MAX_FILE:
        raise TooLarge(path)
    return data


def _listing(workspace: Workspace, parts: Parts) -> str:
    if parts and not stat.S_ISDIR(workspace.files.status(parts).st_mode):
        raise NotADirectoryError
    entries, more = workspace.entries(parts, MAX_LISTED)
    lines = [f"{path[:300]} ({size:,} bytes)" for path, size in entries]
    if more:
        lines.append("[There are more. List one folder.]")
    return "\n".join(lines) or "There are no files."


def _some(label: str, names: Sequence[str], limit: int = 30) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return f" {label}: {', '.join(names[:limit])}{more}." if names else ""
