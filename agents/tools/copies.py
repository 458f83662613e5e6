"""Copies out of a workspace: for people, and for a later run. These functions block."""

import itertools
import stat
import zipfile
from pathlib import Path

from agents.tools.folder import Parts, is_plain
from agents.tools.names import is_litter, printable, safe_name
from agents.tools.sandbox.caps import MB, Caps
from agents.tools.sandbox.watchdog import is_full
from agents.tools.tool import SharedFile, ToolError
from agents.tools.workspace import MAX_FILE, TooLarge, Workspace, chunks_of, digest

MAX_FILES = 5000


def snapshot(workspace: Workspace, parts: Parts) -> tuple[SharedFile, list[str]]:
    """The copy, whose path depends only on name and content, and the links left out of it."""
    name = safe_name(parts[-1]) if parts else "workspace"
    left_out: list[str] = []
    with workspace.draft() as draft:
        if stat.S_ISDIR(workspace.files.status(parts).st_mode):
            left_out = _zip(workspace, parts, name, draft)
            name += ".zip"
        else:
            _copy(workspace, parts, draft)
        if not draft.stat().st_size:
            raise ToolError(f"{name} is empty. Write its content, then share it.")
        with draft.open("rb") as file:
            path = workspace.kept / digest(file)[:32] / name
        if not path.exists():
            if is_full([workspace.kept], Caps()):
                raise ToolError(f"This run has shared its limit of {Caps().disk // MB} MB.")
            path.parent.mkdir(exist_ok=True)
            draft.replace(path)
    return SharedFile(name, str(path)), left_out


def bring(source: Workspace, target: Workspace) -> tuple[list[str], list[str]]:
    """The names that the source's files now have in the target, and those left out."""
    files, left_out = _contents(source, ())
    if is_full([source.place.files, target.place.files], Caps()):
        raise ToolError(f"The two runs' files are past the limit of {Caps().disk // MB} MB.")
    brought = []
    for parts in files:
        path = printable("/".join(parts))
        try:
            with target.draft() as draft:
                _copy(source, parts, draft)
                now = target.adopt(draft, parts)
        except (OSError, TooLarge):
            left_out.append(path)
        else:
            brought.append(path if now == parts else f"{path} (as {printable(now[-1])})")
    return brought, left_out


def _copy(workspace: Workspace, parts: Parts, draft: Path) -> None:
    with workspace.files.open(parts) as source, draft.open("wb") as copy:
        copy.writelines(chunks_of(source, "/".join(parts)))


def _contents(workspace: Workspace, top: Parts) -> tuple[list[Parts], list[str]]:
    entries = list(itertools.islice(workspace.files.walk(top, is_litter, True), MAX_FILES + 1))
    if len(entries) > MAX_FILES:
        raise ToolError(f"That is more than the limit of {MAX_FILES:,} files.")
    files = {parts: status for parts, status in entries if not stat.S_ISDIR(status.st_mode)}
    plain = sorted(parts for parts, status in files.items() if is_plain(status))
    return plain, sorted(printable("/".join(parts)) for parts in files.keys() - plain)


def _zip(workspace: Workspace, top: Parts, name: str, draft: Path) -> list[str]:
    files, left_out = _contents(workspace, top)
    if not files:
        raise ToolError(f"{name} has no files to share.")
    size = 0
    with zipfile.ZipFile(draft, "w") as archive:
        for parts in files:
            # Windows reads a backslash as a separator. The default date keeps the bytes the same.
            path = printable("/".join((name, *parts[len(top) :]))).replace("\\", "_")
            entry = zipfile.ZipInfo(path)
            entry.compress_type = zipfile.ZIP_DEFLATED
            runnable = workspace.files.status(parts).st_mode & stat.S_IXUSR
            entry.external_attr = (stat.S_IFREG | (0o755 if runnable else 0o644)) << 16
            with workspace.files.open(parts) as source, archive.open(entry, "w") as copy:
                for chunk in chunks_of(source, path):
                    size += copy.write(chunk)
                    if size > MAX_FILE:
                        raise TooLarge(name)
    return left_out
