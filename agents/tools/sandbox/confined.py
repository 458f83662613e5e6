"""What both sandboxes have in common."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from agents.tools.sandbox.caps import MB, Caps
from agents.tools.sandbox.host import find_program
from agents.tools.sandbox.process import Finished, Launch, supervise
from agents.tools.sandbox.watchdog import is_full


@dataclass(frozen=True, slots=True)
class Place:
    """The two folders that a command may change."""

    files: Path
    home: Path  # caches and temporary files, such as matplotlib's list of fonts

    @classmethod
    def under(cls, folder: Path) -> "Place":
        return cls(folder / "files", folder / "home")

    def make(self) -> None:
        self.files.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.files, self.home):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)  # an earlier command may have locked itself out


@dataclass(frozen=True, slots=True)
class Confinement:
    name: str
    launch: Callable[[Sequence[str], Place], AbstractContextManager[Launch]]
    advice: str  # what a model must know to work in it


class Sandbox:
    def __init__(self, confinement: Confinement, caps: Caps) -> None:
        self.confinement = confinement
        self.name = confinement.name
        self.caps = caps
        self._slots = asyncio.Semaphore(caps.at_once)
        self._prlimit = find_program("prlimit")
        # When the machine is short of CPU or memory, commands give way before we do.
        self._humble = (find_program("nice"), "-n10", find_program("choom"), "-n1000", "--")

    async def run(
        self, argv: Sequence[str], place: Place, stdin: bytes = b"", keep: int = 16_000
    ) -> Finished:
        """Waits for its turn. Of the output, `keep` bytes are kept."""
        async with self._slots:
            full = await asyncio.to_thread(self._prepare, place)
            # In a full workspace a command may still delete, but no file can grow.
            limited = (*self._limits(file_size=0 if full else self.caps.disk), *argv)
            caps = replace(self.caps, seconds=min(self.caps.seconds, 10)) if full else self.caps
            watched = () if full else (place.files, place.home)
            with self.confinement.launch(limited, place) as launch:
                humble = replace(launch, argv=(*self._humble, *launch.argv))
                finished = await supervise(humble, caps, watched, stdin, keep)
        if full and not finished.stopped:
            note = (
                f"\n[No file can be written while the workspace is past {self.caps.disk // MB} MB "
                f"or {self.caps.files:,} files, or has a locked or very deep folder.]"
            )
            return replace(finished, output=finished.output + note)
        return finished

    def _prepare(self, place: Place) -> bool:
        place.make()
        return is_full((place.files, place.home), self.caps)

    def _limits(self, file_size: int) -> tuple[str, ...]:
        # --data rather than --as, which counts the address space that runtimes merely reserve.
        memory = f"--data={self.caps.memory}"
        return (self._prlimit, memory, f"--fsize={file_size}", "--core=0", "--nofile=1024", "--")
