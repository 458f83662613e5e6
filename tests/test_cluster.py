"""Several real processes on one real PostgreSQL."""

import asyncio
import os
import signal

import psycopg
import pytest
from sqlalchemy import text

from agents.runs.cluster import strays
from agents.runs.cluster.postgres import PostgreSQL
from agents.runs.database import Database, StorageError
from tests.standins.script import Steer, Task
from tests.world import until

KEYS = ("t0", "t1", "t2", "t3")
CHAIN = [Task(key, needs=KEYS[:number][-1:]) for number, key in enumerate(KEYS)]


@pytest.fixture
def url(postgres):
    return postgres.new_database()


async def spawn_worker(world, url, **changes):
    ready = world.log.count('"ready"')
    env = {
        k: v for k, v in world.environment(database_url=url, **changes).items() if "SLACK" not in k
    }
    process = await world.launch("worker", env=env)
    await until(lambda: world.log.count('"ready"') > ready, "the worker is ready", 60)
    return process


def rows(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


async def test_no_result_is_lost_or_doubled_by_a_freeze_a_kill_and_a_database_restart(
    world, postgres, url
):
    async def reach(key):
        for run in runs:
            await until(lambda run=run: run.script.calls_for(key), f"{key} starts", 60)

    async def finish(key):
        for run in runs:
            run.release(key)
        for run in runs:
            await until(lambda run=run: run.posts("RES", key), f"{key} is posted", 60)

    leader = await world.spawn(database_url=url)
    second, _ = await asyncio.gather(world.spawn(database_url=url), world.spawn(database_url=url))
    await until(lambda: len(world.slack.sockets) == 3, "all three connect", 60)
    runs = [world.post(CHAIN, channel=f"C{number}") for number in range(9)]
    for run in runs:
        run.hold(*KEYS)

    await reach("t0")
    os.kill(leader.pid, signal.SIGSTOP)
    os.kill(second.pid, signal.SIGKILL)
    await finish("t0")  # the leader's own replies wait in its sockets, to be read when it wakes
    os.kill(leader.pid, signal.SIGCONT)
    await finish("t1")

    await reach("t2")
    await asyncio.to_thread(postgres.stop)
    for run in runs:
        run.release("t2")
    await asyncio.to_thread(postgres.start)
    await finish("t2")

    await finish("t3")
    for run in runs:
        await run.answered()
        run.assert_posted_once()
        assert len(run.replies) == 6, "a card, four results and an answer"
        assert [run.replies.index(run.posts("RES", key)[0]) for key in KEYS] == [1, 2, 3, 4]
    assert leader.returncode is None
    await until(lambda: rows(url, "SELECT reserved FROM days") == [(0,)], "every call is settled")


async def test_a_worker_takes_jobs_and_hears_steers_and_stops(world, url):
    await asyncio.gather(world.spawn(database_url=url), spawn_worker(world, url))  # one migration
    tasks = [Task(f"t{number}") for number in range(8)]
    runs = [world.post(tasks, channel=f"C{number}") for number in range(4)]
    for run in runs:
        run.hold(*(task.key for task in tasks))
    calls = {run.ts: [await run.working_on(task.key) for task in tasks] for run in runs}
    assert (
        len(rows(url, "SELECT DISTINCT worker_id FROM procrastinate_jobs WHERE status = 'doing'"))
        == 2
    )
    for run in runs:
        run.steer(Steer(drop=["t0"]))
        await until(lambda run=run: calls[run.ts][0].ended, "the dropped task's call is closed")
        assert not any(call.ended for call in calls[run.ts][1:])
        world.slack.react("octagonal_sign", run.channel, run.ts)
        await until(
            lambda run=run: all(call.ended for call in calls[run.ts]), "all calls are closed"
        )
        await run.says("Stopped")


async def test_a_process_that_is_told_to_end_hands_its_jobs_on(world, url):
    first = await world.spawn(database_url=url)
    run = world.post([Task("a")])
    run.hold("a")
    await run.working_on("a")
    await world.start(database_url=url)
    first.terminate()
    assert await first.wait() == 0
    await run.working_on("a", times=2)
    run.release()
    await run.answered()
    run.assert_posted_once()


async def test_a_process_ends_while_the_database_is_down(world, postgres, url):
    process = await world.spawn(database_url=url)
    run = await world.under_way()
    await asyncio.to_thread(postgres.stop)
    try:
        process.terminate()
        assert await process.wait() == 0
    finally:
        await asyncio.to_thread(postgres.start)
    assert "Traceback" not in world.log
    await world.start(database_url=url)
    run.release()
    await run.answered()
    run.assert_posted_once()


async def test_work_and_reservations_that_no_job_accounts_for_are_found(world, url, monkeypatch):
    monkeypatch.setattr(strays, "SWEEP_SECONDS", 0.05)
    await world.start(database_url=url)
    run = await world.under_way()
    await world.settle()
    assert len(run.script.calls_for("a")) == 1, "a job that has its row is left alone"
    ((call,),) = rows(url, "SELECT id FROM calls WHERE purpose = 'task a'")
    rows(url, "DELETE FROM procrastinate_jobs RETURNING id")
    await run.working_on("a", times=2)
    assert rows(url, f"SELECT tokens_out > 0 FROM calls WHERE id = '{call}'") == [(True,)]
    run.release()
    await run.answered()
    run.assert_posted_once()


@pytest.mark.parametrize("moment", ["idle", "before the commit", "after the commit"])
async def test_work_is_done_once_whenever_its_connection_breaks(url, monkeypatch, moment):
    def cut():
        others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        rows(url, f"SELECT pg_terminate_backend(pid, 5000) FROM {others}")

    def seal(self, connection):
        monkeypatch.undo()
        self.seal(connection)
        if moment == "after the commit":  # whose reply is then lost
            connection.exec_driver_sql("COMMIT; BEGIN")
        cut()

    database = Database(url)
    await database.open()
    await database.run(lambda c: c.execute(text("CREATE TABLE done (at int)")))
    cut() if moment == "idle" else monkeypatch.setattr(PostgreSQL, "seal", seal)
    await database.run(lambda c: c.execute(text("INSERT INTO done VALUES (1)")))
    await database.close()
    assert rows(url, "SELECT * FROM done") == [(1,)]


@pytest.mark.parametrize("password", ["my@secret", "my/secret", "secret/", "my%secret"])
async def test_a_password_that_breaks_its_url_is_not_quoted(url, password):
    with pytest.raises(StorageError, match="%40") as raised:
        await Database(url.replace("postgres@", f"postgres:{password}@")).open()
    assert "secret" not in str(raised.value)


async def test_a_machine_that_does_not_share_the_workspaces_says_so(world, url):
    await world.start(database_url=url)
    assert "does not see the workspaces" not in world.log
    await world.restart(database_url=url, data_dir=world.folder / "elsewhere")
    assert "does not see the workspaces" in world.log


async def test_an_installation_moves_from_sqlite_whole(world, url):
    async def migrate():
        return await (await world.launch("migrate-to", url, env=world.environment(**sqlite))).wait()

    sqlite = {"database_url": ""}
    topic = "Lisbon warehouse lease costs"
    await world.start(**sqlite)
    write = ("write_file", {"path": "notes.txt", "content": "KEPT"})
    await world.post([Task("a", result=f"{topic} 4200 euros", title=topic)], topic).answered()
    live = world.post(
        [Task("a", calls=[write]), Task("b", ("a",), calls=[("read_file", {"path": "notes.txt"})])]
    )
    live.hold("b")
    await live.working_on("b")
    assert await migrate() == 2 and "already running" in world.log
    await world.stop()

    assert await migrate() == 0
    assert await migrate() == 2 and "is in use" in world.log
    await world.start(database_url=url)
    live.release()
    await live.answered()
    live.assert_posted_once()
    assert "KEPT" in live.outputs("b")[0]
    later = world.post([], topic)
    await later.answered()
    assert "4200 euros" in later.prompts
    assert rows(url, "SELECT id FROM runs ORDER BY id") == [(1,), (2,), (3,)]


async def test_a_database_that_cannot_be_reached_is_named_without_its_password(world, url):
    wrong = url.replace("postgres@", "postgres:secret-word@") + "-missing"
    process = await world.launch("serve", env=world.environment(database_url=wrong))
    assert await process.wait() == 2
    assert "TASKTHREAD_DATABASE_URL" in world.log
    assert "secret-word" not in world.log and "Traceback" not in world.log
