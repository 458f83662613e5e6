"""What is on this machine: `.env`, the database and the sandbox."""

import asyncio
import os
import shutil
from pathlib import Path
from tempfile import gettempdir

from sqlalchemy import func, select

from agents.runs.migrations import is_current
from agents.runs.tables import runs
from agents.tools import volume
from agents.tools.sandbox.find import HOW_TO_GET_ONE, try_sandboxes
from bot.operations import storage
from bot.operations.checks.finding import Check, Finding
from bot.settings import ENV_FILE, Settings, SetupError
from bot.tools import private_files

LEAST_FREE_MB = 100
DATABASE_SECONDS = 300  # every page is read


def env_file() -> Finding:
    if not ENV_FILE.is_file():
        return Finding("ok", f"From the environment; this folder has no {ENV_FILE}")
    if ENV_FILE.stat().st_mode & 0o077:
        return Finding("note", f"Others may read {ENV_FILE}. Run: chmod 600 {ENV_FILE}")
    return Finding("ok", f"From the environment and {ENV_FILE.absolute()}")


def database(settings: Settings) -> Check:
    work = asyncio.to_thread(_database, settings)
    return Check("Database", work, "Check TASKTHREAD_DATA_DIR and its disk.", DATABASE_SECONDS)


def sandbox(settings: Settings) -> Check:
    async def work() -> Finding:
        # The trial needs a folder, and one made by the wrong user would lock `serve` out.
        data = settings.data_dir
        folder = data if os.access(data, os.W_OK | os.X_OK) else Path(gettempdir())
        private = (data, *private_files(settings, settings.database))
        found, reasons = await try_sandboxes(folder, private)
        if found:
            return Finding("ok", f"{found.name} confines commands")
        causes = "; ".join(f"{kind}: {reason}" for kind, reason in reasons.items())
        return Finding("note", f"None works, so the shell is off ({causes}). {HOW_TO_GET_ONE}")

    return Check("Sandbox", work(), "See docs/sandbox.md.", 30)


def _database(settings: Settings) -> Finding:
    _require_room(settings.data_dir, "TASKTHREAD_DATA_DIR")
    if isinstance(settings.database, str):
        return _postgresql(settings)
    path = settings.database.absolute()
    _require_room(path.parent, "TASKTHREAD_DATABASE_URL")
    try:
        with storage.snapshot(settings) as connection:
            if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise SetupError(f"{path} is damaged. Restore a backup (docs/operations.md).")
            if not os.access(path, os.W_OK):
                raise SetupError(f"This user may not write to {path}. Change its owner or mode.")
            if not is_current(connection):
                return Finding("note", f"{path} is upgraded at the next start. Back it up first.")
            count = connection.scalar(select(func.count()).select_from(runs))
    except storage.NoDatabase:
        return Finding("ok", f"{path} is created at the first start")
    return Finding("ok", f"{path} is sound (runs: {count:,})")


def _postgresql(settings: Settings) -> Finding:
    with storage.snapshot(settings) as connection:
        if not is_current(connection):
            return Finding("note", "PostgreSQL answers. Its tables are set up at the next start.")
        if not volume.is_shared(connection, settings.data_dir):
            raise SetupError(volume.NOT_SHARED)
        count = connection.scalar(select(func.count()).select_from(runs))
    return Finding("ok", f"PostgreSQL answers, and the workspaces are shared (runs: {count:,})")


def _require_room(folder: Path, setting: str) -> None:
    there = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    if not (there.is_dir() and os.access(there, os.W_OK | os.X_OK)):
        raise SetupError(f"{there} is no folder that this user may write to. Change {setting}.")
    if (free := shutil.disk_usage(there).free // 2**20) < LEAST_FREE_MB:
        raise SetupError(
            f"The disk of {there} has {free} MB left. Free some, or set TASKTHREAD_RETENTION_DAYS."
        )
