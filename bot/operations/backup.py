"""`taskthread backup`: a folder that is itself a data folder, made while `serve` runs."""

import errno
import os
import sqlite3
import stat
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import click
from sqlalchemy import Connection

from agents.tools.folder import Folder, Parts
from agents.tools.workspace import erase
from bot.operations import storage
from bot.settings import Settings, SetupError


def backup(settings: Settings, place: Path) -> None:
    workspaces = settings.data_dir / "workspaces"
    if settings.is_shared:
        raise SetupError(f"Back PostgreSQL up with pg_dump, and then copy {workspaces}.")
    try:
        target = _target(place.absolute(), workspaces)
        # Only a whole backup gets the name. The draft's mode is 700.
        draft = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
        try:
            with storage.snapshot(settings) as connection:
                _copy_database(connection, draft / storage.FILE)
            left_out = _copy_workspaces(Folder(workspaces.resolve()), draft / workspaces.name)
            draft.rename(target)
        finally:
            erase(draft)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(
            f"No backup was made in {place}: {cause}. Check that the folder above it exists, that "
            "this user may write there, and that its disk has room."
        ) from None
    if left_out:
        click.echo(f"Links, pipes, and locked or very deep files left out: {left_out}", err=True)
    click.echo(target)


def _target(place: Path, workspaces: Path) -> Path:
    if place.is_dir() and not (place / storage.FILE).exists():
        place /= time.strftime("taskthread-backup-%Y%m%dT%H%M%SZ", time.gmtime())
    if os.path.lexists(place):
        raise SetupError(f"{place} exists, and a backup overwrites nothing. Give another name.")
    if place.resolve().is_relative_to(workspaces.resolve()):
        raise SetupError(f"A backup cannot be inside {workspaces}, which it copies.")
    return place


def _copy_database(connection: Connection, target: Path) -> None:
    source = connection.connection.driver_connection
    assert isinstance(source, sqlite3.Connection)
    target.touch(0o600)
    with closing(sqlite3.connect(target)) as copy:
        source.backup(copy)  # in one step: between steps, each write would make it start again
        if copy.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise SetupError("The database is damaged, so no backup was made. Keep the older ones.")


def _copy_workspaces(source: Folder, target: Path) -> int:
    """Returns how many entries it left out. Commands may be changing them meanwhile."""
    target.mkdir(0o700)
    left_out, longest = 0, os.pathconf(target, "PC_PATH_MAX")
    for parts, status in source.walk():
        copy = target.joinpath(*parts)
        if len(os.fsencode(copy)) >= longest:  # or one task could make every backup fail
            left_out += 1
        elif stat.S_ISDIR(status.st_mode):
            copy.mkdir(0o700, exist_ok=True)
            left_out += not os.access(source.path.joinpath(*parts), os.R_OK | os.X_OK)
        else:
            left_out += not _copy_file(source, parts, status, copy)
    return left_out


def _copy_file(source: Folder, parts: Parts, status: os.stat_result, target: Path) -> bool:
    try:
        file = source.open(parts)
    except OSError as error:
        return isinstance(error, FileNotFoundError)  # deleted meanwhile
    target.touch(0o600 | status.st_mode & stat.S_IXUSR)
    with file, target.open("wb") as copy:
        _copy_data(file, copy, status.st_size)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    return True


def _copy_data(file: BinaryIO, copy: BinaryIO, size: int) -> None:
    """Holes stay holes: a workspace's cap does not count them, so filled they could fill a disk."""
    try:
        while copy.tell() < size:
            copy.seek(file.seek(copy.tell(), os.SEEK_DATA))
            if not copy.write(file.read(2**20)):
                break
    except OSError as error:
        if error.errno != errno.ENXIO:  # no more data
            raise
    copy.truncate(os.fstat(file.fileno()).st_size if copy.tell() < size else copy.tell())
