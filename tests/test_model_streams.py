"""Streams that stall, break off, are cancelled, or come faster than they can be read."""

import asyncio
import json
from dataclasses import replace

import pytest
from aiohttp import web

from agents.model import errors
from agents.model.calls import Usage
from agents.model.responses import Responses
from agents.model.server import connect, open_model
from agents.model.streaming import EVENTS, MID_TEXT, READERS
from tests.standins.openai import Reply
from tests.test_model_apis import HELLO, ask, both, chunk, ends, message
from tests.test_model_apis import server as server
from tests.world import until

CROWD, TOKENS = 12, 1_000


@both
@pytest.mark.parametrize("fault", ["cut", "reset", "stall"])
async def test_half_a_reply_is_no_reply_but_is_charged(server, api, fault):
    server.client = server.client.with_options(timeout=0.5)
    usage = Usage()
    with pytest.raises(errors.Unavailable):
        await ask(server, Reply("x" * 100, seconds=0.05, fault=fault), api=api, usage=usage)
    assert 0 < usage.received <= 50 and not usage.refused


async def test_thinking_may_outlast_a_stall_but_not_the_time_out(server):
    await server.client.close()
    server.client = connect("key", f"{server.url}/v1", silence=0.5)
    events = [{"type": "response.created"}, ends(message("Thought"))]
    assert (await ask(server, Reply(events=events, seconds=0.3), api=Responses)).text == "Thought"
    with pytest.raises(errors.Unavailable, match="stopped responding"):
        await ask(server, Reply(events=events, seconds=60), api=Responses)


async def test_calls_share_a_connection(server, monkeypatch):
    monkeypatch.setattr("agents.model.streaming.ENDING_SECONDS", 20)
    for _ in range(3):
        await ask(server, Reply("Hello", seconds=0.02))
    assert len({call.peer for call in server.calls}) == 1


async def test_calls_do_not_queue_and_cancelling_closes_them(server):
    server.replies = [Reply("Slow", seconds=600)] * 150
    model = open_model(server.client, "gpt-4o")
    tasks = [asyncio.create_task(model.complete(HELLO, 50, Usage())) for _ in range(150)]
    async with asyncio.timeout(20):
        await until(lambda: not server.replies, "every call has begun")
        for task in tasks:
            task.cancel()
        await until(lambda: all(call.ended for call in server.calls), "every call is closed")
    assert not any(call.completed for call in server.calls)


def raw(body, content_type="text/event-stream"):
    return Reply(error=web.Response(body=body.encode(), headers={"Content-Type": content_type}))


@pytest.mark.parametrize("content_type", ["text/event-stream", "text/plain; charset=latin-1"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_stream_is_read_however_a_proxy_dresses_it(server, content_type, end):
    text = "Größe\u2028\x85 😀"
    data = json.dumps(chunk("stop", content=text), ensure_ascii=False)
    lines = [": keep-alive", "", "event: ping", "", f"data:{data}", "", "data: [DONE]", "", "x", ""]
    assert (await ask(server, raw(end.join(lines), content_type))).text == text


@pytest.mark.parametrize("ping", [": ping", "event: ping"])
async def test_a_proxys_pings_hide_no_stall(server, ping):
    async def body():
        yield f"data: {json.dumps(chunk(content='Half'))}\n\n".encode()
        while True:
            await asyncio.sleep(0.01)
            yield f"{ping}\n\n".encode()

    server.client = server.client.with_options(timeout=0.5)
    with pytest.raises(errors.Unavailable, match="stopped responding"):
        await asyncio.wait_for(ask(server, Reply(error=web.Response(body=body()))), 20)


async def test_one_event_may_hold_a_long_reply(server):
    text = "x" * 2_000_000
    reply = Reply(events=[ends(message(text))], seconds=0)
    assert (await ask(server, reply, api=Responses)).text == text


async def test_a_server_need_not_end_its_stream_after_the_last_event(server):
    events = [chunk("stop", content="Whole"), "[DONE]"]
    assert (await ask(server, Reply(events=events, seconds=0, fault="stall"))).text == "Whole"


def all_at_once():
    events = [*[chunk(content="x")] * TOKENS, chunk("stop")]
    return raw("".join(f"data: {json.dumps(event)}\n\n" for event in events))


def crowd_of(server, model):
    server.replies = [all_at_once() for _ in range(CROWD + 1)]
    usages = [Usage() for _ in range(CROWD)]
    return [asyncio.create_task(model.complete(HELLO, TOKENS, usage)) for usage in usages], usages


async def all_have_begun(usages):
    await until(lambda: all(usage.received for usage in usages), "every reply has begun")


async def test_a_backlog_of_events_is_read_a_little_in_each_round_of_the_loop(server):
    calls, usages = crowd_of(server, open_model(server.client, "gpt-4o"))
    await all_have_begun(usages)
    most = 0
    while not all(call.done() for call in calls):
        before = sum(usage.received for usage in usages)
        await asyncio.sleep(0)
        most = max(most, sum(usage.received for usage in usages) - before)
    assert 0 < most <= READERS * EVENTS
    assert [call.result().text for call in calls] == ["x" * TOKENS] * CROWD
    assert not any(usage.behind for usage in usages)


async def test_the_reply_to_a_steer_overtakes_a_backlog(server):
    model = open_model(server.client, "gpt-4o")
    calls, usages = crowd_of(server, model)
    await all_have_begun(usages)
    await model.complete(replace(HELLO, steered=True), TOKENS, Usage())
    assert all(usage.received < TOKENS / 2 for usage in usages)
    await asyncio.gather(*calls)


async def test_a_stream_that_is_cancelled_while_behind_says_so_and_gives_up_its_turn(server):
    model = open_model(server.client, "gpt-4o")
    calls, usages = crowd_of(server, model)
    await all_have_begun(usages)
    for call in calls:
        call.cancel()
        await asyncio.sleep(0)
    await asyncio.wait(calls)
    assert all(usage.behind for usage in usages)
    assert model._readers._value == READERS


async def test_waiting_for_a_turn_is_no_stall(server):
    server.client = server.client.with_options(timeout=2)
    model = open_model(server.client, "gpt-4o")
    model._readers = asyncio.Semaphore(0)
    server.replies, usage = [all_at_once()], Usage()
    call = asyncio.create_task(model.complete(HELLO, TOKENS, usage))
    await all_have_begun([usage])
    await asyncio.wait([call], timeout=2 * MID_TEXT * 1.5)
    model._readers.release()
    assert (await call).text == "x" * TOKENS
