"""`taskthread serve` as a process: signals, a rival, and a disk that fails it."""

import asyncio
import contextlib
import resource
import signal
import sqlite3

import pytest

from bot.settings import SetupError
from tests.standins.script import Task
from tests.world import until


@pytest.mark.sqlite
async def test_kill_and_sigterm_lose_nothing_and_a_second_process_is_refused(world):
    await world.spawn()
    tasks = [Task("a"), Task("b", needs=("a",), held=True), Task("c", needs=("b",), held=True)]
    run = world.post(tasks)
    await run.working_on("b")
    with pytest.raises(SetupError, match="already running"):
        await world.start()
    await world.kill()
    run.release("b")
    process = await world.spawn()
    await run.working_on("c")
    process.send_signal(signal.SIGTERM)
    assert await asyncio.wait_for(process.wait(), 5) == 0
    assert "Traceback" not in world.log
    run.release()
    await world.start()
    await run.answered()
    run.assert_posted_once()
    assert [len(run.script.calls_for(key)) for key in "abc"] == [1, 2, 2]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.sqlite
async def test_a_full_disk_is_reported_and_work_goes_on_once_there_is_room(world):
    process = await world.launch("serve", stderr=asyncio.subprocess.PIPE)
    await until(lambda: world.slack.connections, "the product connects")
    run = await world.under_way()
    await world.settle()
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    run.release()
    new = world.post([Task("a")], user="U2")
    await until(lambda: len(world.slack.private) >= 2, "both people are told")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    for each in (run, new):
        await each.answered()
        each.assert_posted_once()
    assert sorted(message["user"] for message in world.slack.private) == ["U1", "U2"]
    assert all("disk is full" in message["text"] for message in world.slack.private)
    process.terminate()
    log = (await process.communicate())[1].decode()
    assert "free space" in log and "Traceback" not in log


@pytest.mark.sqlite
async def test_a_newer_database_is_refused_and_left_as_it_is(world):
    await world.start()
    await world.stop()
    path = world.folder / "data" / "taskthread.db"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    with pytest.raises(SetupError, match=r"newer Taskthread.*Upgrade"):
        await world.start()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"SLACK_BOT_TOKEN": ""}, "SLACK_BOT_TOKEN is not set"),
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, "Slack refuses SLACK_BOT_TOKEN"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, "Slack refuses SLACK_APP_TOKEN"),
        ({"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}, "OPENAI_API_KEY is not set"),
        ({"data_dir": "/dev/null/data"}, "TASKTHREAD_DATA_DIR"),
    ],
)
async def test_serve_names_the_setting_that_keeps_it_from_starting(world, settings, message):
    world.expected_refusals.add("invalid_auth")
    with pytest.raises(SetupError, match=message):
        await world.start(**settings)
