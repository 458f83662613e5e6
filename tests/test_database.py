import asyncio
import contextlib
import sqlite3
import threading

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import insert, select

from agents.runs import database as database_module
from agents.runs.database import Database, StorageError
from agents.runs.migrations import NewerDatabase
from agents.runs.statement import Statement
from agents.runs.tables import metadata, moments


def adding(name):
    return lambda connection: Statement(insert(moments)).run(connection, {"name": name, "at": 1})


def names(connection):
    return set(connection.scalars(select(moments.c.name)))


@contextlib.asynccontextmanager
async def held_up(database):
    """What is submitted meanwhile shares one batch."""
    entered, released = threading.Event(), threading.Event()
    database.run(lambda connection: (entered.set(), released.wait()))
    await asyncio.to_thread(entered.wait)
    yield
    released.set()


async def test_the_migrations_build_exactly_the_tables(database):
    def differences(connection):
        cluster = ("procrastinate", "seals")
        ours = {"include_name": lambda name, *_: not (name or "").startswith(cluster)}
        return compare_metadata(MigrationContext.configure(connection, opts=ours), metadata)

    assert await database.run(differences) == []


async def test_a_newer_database_is_left_untouched(tmp_path):
    path = tmp_path / "newer.db"
    with contextlib.closing(sqlite3.connect(path)) as newer:
        newer.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE alembic_version (version_num);"
            "INSERT INTO alembic_version VALUES ('9999')"
        )
    before = path.read_bytes()
    with pytest.raises(NewerDatabase, match="Upgrade Taskthread"):
        await Database(path).open()
    assert path.read_bytes() == before


async def test_a_file_that_is_no_database_is_named_and_left_untouched(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text(notes := "Some notes. " * 100)
    with pytest.raises(StorageError, match=r"notes\.db"):
        await Database(path).open()
    assert path.read_text() == notes


async def test_failed_work_keeps_nothing_and_spoils_no_other_work_of_its_batch(database):
    def failing(connection):
        adding("half done")(connection)
        raise ValueError

    async with held_up(database):
        work = [database.run(unit) for unit in (adding("a"), failing, adding("b"))]
    first, error, last = await asyncio.gather(*work, return_exceptions=True)
    assert (first, type(error), last) == (1, ValueError, 1)
    assert await database.run(names) == {"a", "b"}


async def test_urgent_work_goes_first(database):
    async with held_up(database):
        usual, urgent = database.run(adding("a")), database.run(names, urgent=True)
    assert await asyncio.gather(usual, urgent) == [1, set()]


async def test_no_other_work_follows_urgent_work_in_its_batch(database):
    def transaction(connection):
        return connection.get_transaction()

    async with held_up(database):
        work = [database.run(transaction, urgent=urgent) for urgent in (False, True, True)]
    usual, first, second = await asyncio.gather(*work)
    assert usual is not first and usual is not second


@pytest.mark.sqlite
async def test_a_full_disk_is_explained_and_patient_work_waits_it_out(database, monkeypatch):
    def limit(pages):
        return database.run(lambda c: c.exec_driver_sql(f"PRAGMA max_page_count = {pages}").all())

    monkeypatch.setattr(database_module, "RETRY_SECONDS", 0.01)
    await limit(1)
    patient = database.run(adding("p" * 50_000), patient=True)
    with pytest.raises(StorageError, match="free space"):
        await database.run(adding("h" * 50_000))
    assert not patient.done()
    await limit(100_000)
    await patient
    assert await database.run(names) == {"p" * 50_000}
