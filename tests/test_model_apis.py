"""Both APIs through the real SDK, against a server on loopback."""

import json

import pytest
from aiohttp import web

from agents.model import errors
from agents.model.calls import Message, Request, Schema, ToolCall, ToolSpec, Usage
from agents.model.chat import ChatCompletions
from agents.model.responses import Responses
from agents.model.server import connect, is_openai, open_model
from agents.model.streaming import NO_IMAGES, ServerModel
from tests.standins.openai import OpenAI, Reply

HELLO = Request((Message("user", "Hello"),))
SHELL = ToolSpec("shell", "Run a command", {"type": "object"})
PLAN = Schema("plan_update", {"type": "object"})
IMAGE = "data:image/png;base64,AAAA"
WITH_IMAGE = Request(
    (
        Message(
            "assistant", tool_calls=(ToolCall("a", "look", "{}"), ToolCall("b", "ls", "{oops"))
        ),
        Message("tool", "a chart", call_id="a", images=(IMAGE,)),
        Message("tool", "files", call_id="b"),
    )
)
both = pytest.mark.parametrize("api", [ChatCompletions, Responses])


@pytest.fixture
async def server():
    server = OpenAI(lambda call: server.replies.pop(0))
    await server.open()
    server.client = connect("sk-secret", f"{server.url}/v1")
    yield server
    await server.client.close()
    await server.close()


async def ask(server, *replies, api=ChatCompletions, request=HELLO, usage=None, allowance=1000):
    server.replies = list(replies)
    model = ServerModel(server.client, "gpt-4o", api)
    return await model.complete(request, allowance, usage or Usage())


def says(text="", **options):
    return Reply(text, seconds=0, **options)


def rejects(status, message, headers=None, **fields):
    body = {"error": {"message": message, **fields}}
    return Reply(error=web.json_response(body, status=status, headers=headers))


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def ends(*output, status="completed", **fields):
    response = {"status": status, "output": output, **fields}
    return {"type": f"response.{status}", "response": response}


def message(text, annotations=(), **fields):
    part = {"type": "output_text", "text": text, "annotations": annotations}
    return {"type": "message", "content": [part], **fields}


@pytest.mark.parametrize(
    ("url", "expected"),
    [(None, True), ("https://eu.api.openai.com/v1", True), ("http://api.openai.com.test", False)],
)
def test_openai_is_known_by_its_host(url, expected):
    assert is_openai(connect("", url)) is expected


@both
async def test_a_structured_reply_and_its_usage(server, api):
    usage, request = Usage(), Request(HELLO.messages, schema=PLAN)
    reply = await ask(server, says('{"é": 1}', tokens=7), api=api, request=request, usage=usage)
    assert reply == Message("assistant", '{"é": 1}')
    assert usage == Usage(received=9, tokens_in=server.calls[0].tokens_in, tokens_out=7)
    body = server.calls[0].body
    assert server.calls[0].schema == "plan_update" and '"strict": true' in json.dumps(body)
    limit = "max_output_tokens" if api is Responses else "max_tokens"
    assert {key: body[key] for key in body if key.startswith("max_")} == {limit: 1000}


@both
async def test_tool_calls(server, api):
    wanted = says(tools=[("shell", {"command": "ls"}), ("shell", {})])
    reply = await ask(server, wanted, api=api, request=Request(HELLO.messages, (SHELL,)))
    assert [(call.name, json.loads(call.arguments)) for call in reply.tool_calls] == wanted.tools
    assert server.calls[0].tools == ["shell"]


async def test_tool_calls_in_pieces_that_share_an_index(server):
    def piece(call_id=None, **function):
        return chunk(tool_calls=[{"index": 0, "id": call_id, "function": function}])

    events = [piece("a", name="x"), piece(arguments='{"n"'), piece(arguments=": 1}")]
    reply = await ask(server, says(events=[*events, piece("b", name="y"), chunk("stop")]))
    assert reply.tool_calls == (ToolCall("a", "x", '{"n": 1}'), ToolCall("b", "y", "{}"))


async def test_openrouters_reasoning_is_passed_back(server):
    pieces = [{"type": "reasoning.text", "text": text} for text in "ab"]
    call = chunk("tool_calls", tool_calls=[{"function": {"name": "x"}}])
    reply = await ask(server, says(events=[*(chunk(reasoning_details=[p]) for p in pieces), call]))
    await ask(server, says("Done"), request=Request((reply,)))
    assert server.calls[1].body["messages"][0]["reasoning_details"][0]["text"] == "ab"


async def test_openais_reasoning_is_passed_back(server):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"}
    reply = await ask(server, says(events=[ends(thought, call)]), api=Responses)
    request = Request((reply, Message("tool", "ok", call_id="c")), (SHELL,))
    await ask(server, says("Done"), api=Responses, request=request)
    body = server.calls[1].body
    assert body["input"][:2] == [thought, call] and body["store"] is False


async def test_hosted_search_is_limited_counted_and_cited(server):
    urls = ["https://a.test/", "https://b.test/x_(y)"]
    notes = [{"type": "url_citation", "url": url, "title": "A [b]"} for url in urls]
    events = [
        {"type": "response.output_item.added", "item": {"type": "web_search_call"}},
        ends(message("Looking", phase="commentary"), message("See [a](https://a.test/)", notes)),
    ]
    usage, request = Usage(), Request(HELLO.messages, searches=3)
    reply = await ask(server, says(events=events), api=Responses, request=request, usage=usage)
    assert reply.text == "See [a](https://a.test/)\n\n- [A \\[b\\]](https://b.test/x_%28y%29)"
    assert (usage.searches, server.calls[0].body["max_tool_calls"]) == (1, 3)


async def test_a_proxy_for_openai_gets_the_newer_limit_from_then_on(server):
    words = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server.replies = [rejects(400, words), says("One"), says("Two")]
    model, usage = open_model(server.client, "gpt-4o"), Usage()
    assert [(await model.complete(HELLO, 50, usage)).text for _ in range(2)] == ["One", "Two"]
    assert [call.body.get("max_completion_tokens") for call in server.calls] == [None, 50, 50]
    assert not usage.refused


async def test_a_tools_image_follows_all_of_the_steps_results(server):
    await ask(server, says("Seen"), request=WITH_IMAGE)
    messages = server.calls[0].body["messages"]
    assert [m["role"] for m in messages] == ["assistant", "tool", "tool", "user"]
    assert messages[3]["content"][1]["image_url"]["url"] == IMAGE
    assert messages[0]["tool_calls"][1]["function"]["arguments"] == "{}"


@both
async def test_rejected_images_are_replaced_by_a_line(server, api):
    refusal = rejects(500, "image input is not supported")
    await ask(server, refusal, says("Blind"), api=api, request=WITH_IMAGE)
    first, second = (call.text for call in server.calls)
    assert IMAGE in first and IMAGE not in second and NO_IMAGES in second


WINDOW = "This model's maximum context length is 8192 tokens. However, you requested"


@pytest.mark.parametrize(
    ("status", "words", "code", "kind", "named"),
    [
        (429, "You exceeded your quota", "insufficient_quota", errors.NeedsOperator, "billing"),
        (402, "More credits, or fewer max_tokens", 402, errors.NeedsOperator, "credit"),
        (401, "Incorrect API key", "invalid_api_key", errors.NeedsOperator, "OPENAI_API_KEY"),
        (404, 'model "vision-2" not found', None, errors.NeedsOperator, "TASKTHREAD_MODEL"),
        (400, "x/y is not a valid model ID", 400, errors.NeedsOperator, "TASKTHREAD_MODEL"),
        (400, "gemma does not support tools", None, errors.NeedsOperator, "TASKTHREAD_MODEL"),
        (429, "Slow down", "rate_limit_exceeded", errors.RateLimited, "rate"),
        (429, "Request too large for gpt-4o", "rate_limit_exceeded", errors.Overflow, "window"),
        (503, "Loading model", 503, errors.Unavailable, "503"),
        (400, "Too long", "context_length_exceeded", errors.Overflow, "window"),
        (500, "exceeds the available context size", 500, errors.Overflow, "window"),
        (
            400,
            f"{WINDOW} 9000 (8000 in the messages, 1000 in the completion)",
            400,
            errors.Overflow,
            "",
        ),
        (
            400,
            f"{WINDOW} 16100 (100 of text, 16000 in the output)",
            400,
            errors.AllowanceTooLarge,
            "",
        ),
        (400, "max_tokens is too large: 16000", None, errors.AllowanceTooLarge, "reply"),
        (403, "Your input was flagged", 403, errors.Declined, "filter"),
        (400, "Bad schema", "invalid_json_schema", errors.Declined, "invalid_json_schema"),
    ],
)
async def test_an_error_status_is_named_and_costs_nothing(server, status, words, code, kind, named):
    usage = Usage()
    with pytest.raises(kind) as caught:
        await ask(server, rejects(status, f"{words} sk-secret", code=code), usage=usage)
    assert caught.type is kind and named in str(caught.value) and usage.refused
    assert "secret" not in str(caught.value) and caught.value.__cause__ is None


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("nan", None)]
)
async def test_retry_after(server, header, seconds):
    with pytest.raises(errors.RateLimited) as caught:
        await ask(server, rejects(429, "Slow down", {"Retry-After": header}))
    assert caught.value.retry_after == seconds


CUT = ends(status="incomplete", incomplete_details={"reason": "max_output_tokens"})


@pytest.mark.parametrize(
    ("api", "events", "kind"),
    [
        (ChatCompletions, [chunk("length", content="Half")], errors.CutOff),
        (ChatCompletions, [chunk(content="and on ")] * 40, errors.CutOff),
        (ChatCompletions, [chunk("content_filter")], errors.Declined),
        (ChatCompletions, [chunk("stop", refusal="No")], errors.Declined),
        (ChatCompletions, [chunk("stop", content="<think>Hm</think>\n")], errors.Unavailable),
        (ChatCompletions, [{"error": {"code": 402, "message": "Pay"}}], errors.NeedsOperator),
        (ChatCompletions, ["<html>"], errors.Unavailable),
        (ChatCompletions, [{"choices": [7]}], errors.Unavailable),
        (Responses, [CUT], errors.CutOff),
        (Responses, [ends({"type": "message", "content": [{"type": "refusal"}]})], errors.Declined),
        (Responses, [ends(status="failed", error={"code": "server_error"})], errors.Unavailable),
        (Responses, [{"type": "error", "code": "context_length_exceeded"}], errors.Overflow),
        (Responses, [ends()], errors.Unavailable),
    ],
)
async def test_a_failure_inside_the_stream(server, api, events, kind):
    usage = Usage()
    with pytest.raises(kind):
        await ask(server, says(events=events), api=api, usage=usage, allowance=20)
    assert not usage.refused


@pytest.mark.parametrize("path", ["", "/", "/v1/"])
async def test_a_base_url_may_have_no_path_or_end_in_a_slash(server, path):
    await server.client.close()
    server.client = connect("key", server.url + path)
    if "v1" in path:
        assert (await ask(server, says("Hello"))).text == "Hello"
    else:
        with pytest.raises(errors.NeedsOperator, match="/v1"):
            await ask(server)


async def test_a_server_that_is_gone_costs_nothing(server):
    await server.close()
    usage = Usage()
    with pytest.raises(errors.Unavailable, match="OPENAI_BASE_URL"):
        await ask(server, usage=usage)
    assert usage.refused


async def test_a_reply_is_fit_to_store(server):
    pieces = ["<think>Hm</think>\n", "a\0\ud83d", "\ude00\udc00 <think>"]
    events = [*(chunk(content=piece) for piece in pieces), chunk("stop")]
    request = Request((Message("user", "\ud800"),))
    assert (await ask(server, says(events=events), request=request)).text == "a😀\ufffd <think>"
    escaped = says(json.dumps(["\0\ud800", "😀", "\\u0000"]))
    reply = await ask(server, escaped, request=Request(HELLO.messages, schema=PLAN))
    assert json.loads(reply.text) == ["", "😀", "\\u0000"]
