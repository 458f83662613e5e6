"""What the bot serves over HTTP: Slack's events in HTTP mode, its health and its metrics."""

import json
import socket
import time

import aiohttp
import pytest
from slack_sdk.signature import SignatureVerifier

from agents.runs.scheduler import Scheduler
from bot.settings import SetupError
from tests.standins.script import Task
from tests.world import until

SECRET = "a-signing-secret"


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


async def get(address, path):
    async with aiohttp.request("GET", f"http://{address}{path}") as response:
        return response.status, await response.text()


async def test_http_mode_takes_only_what_slack_signed(world, address):
    async def send(secret, age=0):
        at = str(int(time.time() - age))
        signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body)
        headers = {
            "Content-Type": "application/json",
            "X-Slack-Request-Timestamp": at,
            "X-Slack-Signature": signature,
        }
        url = f"http://{address}/slack/events"
        async with aiohttp.request("POST", url, data=body, headers=headers) as response:
            return response.status

    await world.start(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET=SECRET, http_address=address)
    asked = lambda: {args.get("channel") for m, args in world.slack.calls if "history" in m}  # noqa: E731
    await until(lambda: asked() == {"C1", "C2"}, "it has caught up")
    run = world.post([Task("a")])
    event = {**world.slack.channels["C1"][run.ts], "channel": "C1", "channel_type": "channel"}
    body = json.dumps({"type": "event_callback", "team_id": "T1", "event": event})
    assert [await send("another secret"), await send(SECRET, age=3_600)] == [401, 401]
    assert not run.replies and not run.script.calls
    assert await send(SECRET) == 200
    await run.answered()
    assert not world.slack.connections


async def test_health_follows_the_socket(world, address):
    await world.start(monitor_address=address)
    assert (await get(address, "/healthz"))[0] == 200
    world.slack.down = True
    await world.slack.sockets[0].close()
    status, parts = await get(address, "/healthz")
    assert (status, json.loads(parts)) == (
        503,
        {"scheduler": True, "socket": False, "database": True},
    )


async def test_a_scheduler_that_fires_nothing_is_not_alive(monkeypatch):
    monkeypatch.setattr("agents.runs.scheduler.ALIVE_SECONDS", 0.5)
    scheduler = Scheduler()
    await scheduler.open(None)
    assert await scheduler.is_alive()
    await scheduler.close()
    assert not await scheduler.is_alive()


async def test_metrics_count_runs_and_spend_and_hold_no_text(world, address):
    await world.start(monitor_address=address)
    await world.post([Task("a")], "PRIVATE").answered()
    status, metrics = await get(address, "/metrics")
    values = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if line[0] != "#")
    assert status == 200 and "PRIVATE" not in metrics
    assert float(values["taskthread_runs_started_total"]) == 1
    assert (
        float(values["taskthread_dollars_total"]) == float(values["taskthread_dollars_today"]) > 0
    )


async def test_an_address_that_was_asked_for_and_is_taken_stops_the_start(world):
    with pytest.raises(SetupError, match="TASKTHREAD_MONITOR_ADDRESS"):
        await world.start(monitor_address=world.slack.url.removeprefix("http://"))
