"""Brings a database up to this release's schema. Migrations are numbered, and only ever added."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

FOLDER = Path(__file__).parent


class NewerDatabase(Exception):
    pass


def is_current(connection: Connection) -> bool:
    known = sorted(path.name.partition("_")[0] for path in FOLDER.glob("versions/[0-9]*.py"))
    found = None
    if inspect(connection).has_table("alembic_version"):
        found = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found and found not in known:
        raise NewerDatabase(
            f"The database was written by a newer Taskthread (schema {found}; this one knows up to "
            f"{known[-1]}) and has been left as it is. Upgrade Taskthread, or set "
            "TASKTHREAD_DATA_DIR to another folder."
        )
    return bool(found == known[-1])


def upgrade(connection: Connection) -> None:
    if is_current(connection):
        return
    # Alembic takes a third of a second to import, which most starts are spared.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
