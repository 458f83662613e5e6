"""Text from documents, and pictures of a size that a model takes."""

import asyncio
import hashlib
import json
import sys
from contextlib import nullcontext
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from agents.tools.sandbox import host
from agents.tools.sandbox.caps import MB, Caps
from agents.tools.sandbox.confined import Place, Sandbox
from agents.tools.sandbox.process import Finished, Launch, supervise
from agents.tools.tool import ToolError
from agents.tools.workspace import erase

_CAPS = Caps(seconds=60, output=32 * MB)
_REMEMBERED = 3  # conversions, so that turning a page does not convert again
_WRITTEN_IN_ASCII = (b"%PDF-", b"{\\rtf")
_SCRIPT = Path(__file__).with_name("convert.py").read_text()


def plain_text(data: bytes) -> str | None:
    """The exact text, if the bytes are UTF-8 and no document."""
    if b"\0" in data or data.startswith(_WRITTEN_IN_ASCII):
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


class Documents:
    """Parsers never run in our process, and run in the sandbox where there is one."""

    def __init__(self, sandbox: Sandbox | None) -> None:
        self._sandbox = sandbox
        self._slots = asyncio.Semaphore(2)  # its own, so that long commands hold up no reading
        self._recent: dict[bytes, str] = {}

    async def text(self, data: bytes, name: str) -> str:
        """The content decides the kind. A CSV keeps its own separators, so no cell is guessed."""
        text = await asyncio.to_thread(plain_text, data)
        if text is None:
            key = await asyncio.to_thread(lambda: hashlib.sha256(data).digest())
            text = self._recent.pop(key, None) or await self._convert("text", data, name)
            self._recent = dict([*self._recent.items(), (key, text)][-_REMEMBERED:])
        is_table = PurePosixPath(name).suffix.lower() in (".csv", ".tsv")
        return text.removeprefix("\ufeff") if is_table else text

    async def image(self, data: bytes, name: str) -> str:
        """A data URL."""
        return await self._convert("image", data, name)

    async def _convert(self, kind: str, data: bytes, name: str) -> str:
        async with self._slots:
            finished = await self._run(kind, data)
        if finished.status or finished.stopped:
            reason = finished.stopped or "it is damaged or too large"
            raise ToolError(f"Cannot read {name}: {reason}.")
        reply: dict[str, str] = await asyncio.to_thread(json.loads, finished.output)
        if "error" in reply:
            raise ToolError(f"Cannot read {name}: {reply['error']}.")
        return reply[kind]

    async def _run(self, kind: str, data: bytes) -> Finished:
        argv = [sys.executable, "-P", "-c", _SCRIPT, kind, str(_CAPS.memory)]
        scratch = Path(await asyncio.to_thread(mkdtemp, prefix="taskthread-"))
        try:
            place = Place.under(scratch)
            await asyncio.to_thread(place.make)
            with (
                self._sandbox.confinement.launch(argv, place)
                if self._sandbox
                else nullcontext(Launch(argv, host.environment(str(place.home)), place.files))
            ) as launch:
                return await supervise(launch, _CAPS, [scratch], data, keep=_CAPS.output)
        finally:
            await asyncio.to_thread(erase, scratch)
