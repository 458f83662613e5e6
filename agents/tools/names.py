"""Paths and file names that come from people, models and commands."""

import posixpath
import unicodedata
from pathlib import Path, PurePosixPath

from agents.tools.folder import Parts
from agents.tools.sandbox.bubblewrap import WORKSPACE
from agents.tools.tool import ToolError

_LITTER = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".git", ".venv", "node_modules"}
)


def is_litter(name: str) -> bool:
    """What tools leave behind, and nobody asked for."""
    return name in _LITTER or name.endswith(".pyc")


def parse_path(path: str, files: Path) -> Parts:
    """A path may also be absolute, as a command would print it in either sandbox."""
    if printable(path) != path:
        raise ToolError("That path has a control character. Rename the file in the shell.")
    parsed = PurePosixPath(posixpath.normpath(path))
    for root in (files, WORKSPACE):
        if parsed.is_relative_to(root):
            return parsed.relative_to(root).parts
    if parsed.is_absolute() or ".." in parsed.parts:
        raise ToolError(f"{path} is outside the workspace. Use a relative path, such as notes.md.")
    return parsed.parts


def printable(text: str) -> str:
    """One line of valid Unicode, which no mark can turn around."""
    return "".join(
        "_"
        if unicodedata.category(letter) in {"Cc", "Cs", "Zl", "Zp"}
        or "\u202a" <= letter <= "\u202e"
        else letter
        for letter in text
    )


def safe_name(name: str) -> str:
    last = printable(unicodedata.normalize("NFC", name)).replace("\\", "/").rpartition("/")[2]
    if not last.strip(". "):
        return "file"
    stem, suffix = posixpath.splitext(last.strip())
    return _cut(stem, 200) + _cut(suffix, 30)


def numbered(name: str, number: int) -> str:
    stem, suffix = posixpath.splitext(name)
    return name if number == 1 else f"{stem}-{number}{suffix}"


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
