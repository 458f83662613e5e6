"""Changes values in `.env`, and keeps all else: comments, order, line ends and encoding."""

import io
import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from bot.settings import SetupError

_BOM = "\ufeff"
# What stands before and after the value, in a line that is known to parse.
_AROUND = re.compile(
    r"""([^=]*=[^\S\r\n]*?)(?:[^\S\r\n]*(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    r"""|[^\S\r\n]*[^\s#].*?|\#.*?|)(\s+\#.*|\s*)""",
    re.DOTALL,
)


def update(file: Path, values: Mapping[str, str]) -> None:
    """At any moment the file is the old one or the new one, which only its owner can read."""
    try:
        file = file.resolve()  # a link stays a link
        old = file.read_bytes() if file.exists() else b""
        encoding, errors = _encoding(old)
        _replace(file, edited(old.decode(encoding, errors), values).encode(encoding, errors))
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}.") from None
    except UnicodeError:
        raise SetupError(f"{file} is damaged. Save it again as UTF-8.") from None


def edited(text: str, values: Mapping[str, str]) -> str:
    kept, absent = _BOM if text.startswith(_BOM) else "", dict(values)
    for binding in parse_stream(io.StringIO(text)):
        line, name = binding.original.string, (binding.key or "").upper()
        if name in values and (around := _AROUND.fullmatch(line)):
            line = around[1] + _quoted(values[name]) + around[2]
            absent.pop(name, None)
        kept += line
    end = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    added = "".join(f"{name}={_quoted(value)}{end}" for name, value in absent.items() if value)
    unended = kept.removeprefix(_BOM) and not kept.endswith(("\r", "\n"))
    return kept + (end if added and unended else "") + added


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]*", value):
        return value
    return "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"


def _encoding(data: bytes) -> tuple[str, str]:
    """One that gives back the same bytes, with the byte-order mark as a character."""
    encoding: str = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return "utf-8", "surrogateescape"  # a comment may be in a Windows code page
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if data.startswith(b"\xff") else "-be"
    return encoding, "surrogatepass"


def _replace(file: Path, data: bytes) -> None:
    descriptor, name = tempfile.mkstemp(prefix=f"{file.name}.", dir=file.parent)  # mode 600
    try:
        with os.fdopen(descriptor, "wb") as draft:
            if file.exists() and os.geteuid() == 0:  # under sudo, it stays the service's file
                os.fchown(descriptor, file.stat().st_uid, file.stat().st_gid)
            draft.write(data)
            draft.flush()
            os.fsync(descriptor)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
