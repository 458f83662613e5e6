"""A compiled statement must do what SQLAlchemy's own `execute` does."""

import pytest
from sqlalchemy import bindparam, insert, select, text, update
from sqlalchemy.exc import IntegrityError

from agents.runs.cluster.postgres import PostgreSQL
from agents.runs.database import Database
from agents.runs.statement import Statement
from agents.runs.tables import memories, moments

ADD = Statement(insert(moments))
MEMORY = {
    "channel": "C'1 %s :x ?",
    "kind": "note",
    "run_id": None,
    "source": "",
    "title": "Größe 😀",
    "created_at": 1_800_000_000.123456,
    "likes": 2**40,
    "hidden": True,
    "detail": {"list": [1, None, "%"]},
    "text": "",
    "code": "",
    "vector": b"\0\xff",
}


def all_moments(connection):
    return dict(connection.execute(select(moments)).all())


async def test_every_type_is_written_and_read_as_execute_does_it(database):
    query = select(*memories.c[tuple(MEMORY)]).where(memories.c.title.like("Gr%"))

    def work(connection):
        connection.execute(insert(memories), MEMORY)
        Statement(insert(memories)).run(connection, MEMORY)
        return [*Statement(query).rows(connection, {}), *connection.execute(query)]

    rows = await database.run(work)
    assert [repr(list(row)) for row in rows] == [repr(list(MEMORY.values()))] * 4


async def test_it_runs_for_each_set_of_values_and_counts_the_rows(database):
    change = Statement(update(moments).where(moments.c.name == bindparam("which")))

    def work(connection):
        return (
            ADD.run(connection),
            ADD.run(connection, {"name": "a", "at": 1}, {"name": "b", "at": 2}),
            change.run(connection, {"which": "a", "at": 3}),
            change.run(connection, {"which": "b", "name": "c"}),
            change.run(connection, {"which": "none", "at": 4}),
        )

    assert await database.run(work) == (0, 2, 1, 1, 0)
    assert await database.run(all_moments) == {"a": 3, "c": 2}


async def test_an_error_is_sqlalchemys_and_quotes_no_value(database):
    row = {"name": "a", "at": 987_654}
    with pytest.raises(IntegrityError) as raised:
        await database.run(lambda connection: ADD.run(connection, row, row))
    assert "987" not in str(raised.value)
    assert await database.run(all_moments) == {}


async def test_work_is_done_again_if_its_connection_is_lost(postgres):
    await (database := Database(postgres.new_database())).open()
    hang_up = Statement(select(text("pg_terminate_backend(pg_backend_pid())")))
    attempts = []

    def work(connection):
        attempts.append(ADD.run(connection, {"name": "a", "at": 1}))
        if len(attempts) == 1:
            hang_up.run(connection, {})

    await database.run(work)
    assert (attempts, await database.run(all_moments)) == ([1, 1], {"a": 1})
    await database.close()


def test_it_begins_a_transaction_that_can_be_committed(postgres):
    engine = PostgreSQL(postgres.new_database()).engine
    moments.create(engine)
    with engine.connect() as connection:
        ADD.run(connection, {"name": "a", "at": 1})
        connection.commit()
    with engine.connect() as connection:
        assert all_moments(connection) == {"a": 1}
    engine.dispose()
