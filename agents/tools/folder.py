"""File access that stays beneath one folder, even while untrusted code changes it.

Each step is opened relative to the one before and no link is followed, so there is no moment
between a check and a use. Every method blocks: call it in a thread.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

Parts = tuple[str, ...]

MAX_DEPTH = 64
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class NotPlain(OSError):
    """A link, pipe, socket or device."""


def is_plain(status: os.stat_result) -> bool:
    """A file with a second name may be a host file."""
    return stat.S_ISREG(status.st_mode) and status.st_nlink <= 1


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path

    def status(self, parts: Parts) -> os.stat_result:
        with self._enter(parts[:-1]) as parent:
            return os.lstat(parts[-1], dir_fd=parent) if parts else os.fstat(parent)

    def open(self, parts: Parts) -> BinaryIO:
        found = self.status(parts)
        if stat.S_ISDIR(found.st_mode):
            raise IsADirectoryError
        if not is_plain(found):
            raise NotPlain
        with self._enter(parts[:-1]) as parent:
            descriptor = os.open(parts[-1], _FILE, dir_fd=parent)
        if not is_plain(os.fstat(descriptor)):
            os.close(descriptor)
            raise NotPlain
        return os.fdopen(descriptor, "rb")

    def move_in(self, source: Path, parts: Parts) -> None:
        """Replaces the name at once. A link that had the name is replaced, not written through."""
        if not parts:
            raise IsADirectoryError
        with self._enter(parts[:-1], make=True) as parent:
            with suppress(FileNotFoundError):
                if is_plain(old := os.lstat(parts[-1], dir_fd=parent)):
                    source.chmod(old.st_mode & 0o777)
            os.replace(source, parts[-1], dst_dir_fd=parent)

    def walk(
        self,
        top: Parts = (),
        skip: Callable[[str], bool] = lambda name: False,
        strict: bool = False,
    ) -> Iterator[tuple[Parts, os.stat_result]]:
        """Everything beneath `top`, shallowest first. If `strict`, an unreadable folder raises."""
        waiting = [top]
        for parts in waiting:
            try:
                with self._enter(parts) as folder, os.scandir(folder) as entries:
                    for entry in entries:
                        if not skip(entry.name) and (status := _status(entry)):
                            yield (*parts, entry.name), status
                            if stat.S_ISDIR(status.st_mode):
                                waiting.append((*parts, entry.name))
            except (FileNotFoundError, NotADirectoryError):
                continue  # it was moved or replaced meanwhile
            except OSError:
                if strict:
                    raise

    @contextmanager
    def _enter(self, parts: Sequence[str], make: bool = False) -> Iterator[int]:
        if len(parts) > MAX_DEPTH:
            raise OSError(errno.ENAMETOOLONG, f"More than {MAX_DEPTH} folders deep")
        folder = os.open(self.path, _FOLDER)
        try:
            for part in parts:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                outer, folder = folder, os.open(part, _FOLDER, dir_fd=folder)
                os.close(outer)
            yield folder
        finally:
            os.close(folder)


def _status(entry: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None
