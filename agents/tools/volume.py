"""Whether this machine sees the same workspaces as the others that share its database."""

import hashlib
import os
import time
from pathlib import Path

from sqlalchemy import Connection, select

from agents.runs import channels
from agents.runs.database import StorageError
from agents.runs.tables import moments

_MARKED = "volume marked"
NOT_SHARED = (
    "This machine does not see the workspaces of the others. Mount one volume at the same path on "
    "each, and set TASKTHREAD_DATA_DIR to it."
)


def root_of(connection: Connection, data_dir: Path) -> Path:
    """Each database numbers its runs from 1, and a new one must not inherit an old one's files."""
    created = channels.moment(connection, "created", time.time())
    return data_dir / "workspaces" / f"{created * 1000:.0f}"


def mark(connection: Connection, data_dir: Path) -> None:
    """The first process leaves a mark, which all later ones must find at that very path."""
    now = time.time()
    if channels.moment(connection, _MARKED, now) == now:
        file = _mark(connection, data_dir)
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        except OSError as error:
            raise StorageError(
                f"Cannot write to {data_dir}: {error.strerror}. Set TASKTHREAD_DATA_DIR to the "
                "shared volume, and let this user write there."
            ) from None


def is_shared(connection: Connection, data_dir: Path) -> bool:
    marked = connection.scalar(select(moments.c.at).where(moments.c.name == _MARKED))
    return not marked or os.access(_mark(connection, data_dir), os.F_OK)


def _mark(connection: Connection, data_dir: Path) -> Path:
    name = f"volume-{hashlib.sha256(os.fsencode(data_dir)).hexdigest()[:12]}"
    return root_of(connection, data_dir) / name
