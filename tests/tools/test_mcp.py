import asyncio
import json
import os
import re
import signal
import socket
import sys
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from structlog.testing import capture_logs

from agents.tools.mcp.config import McpConfig, ServerConfig
from agents.tools.mcp.limits import Limits
from agents.tools.mcp.servers import McpServers
from agents.tools.mcp.translate import MAX_TEXT, output_of, tool_name
from agents.tools.tool import OutcomeUnknown, ToolError
from tests.tools import mcp_program


@asynccontextmanager
async def started(limits=None, **entries):
    config = McpConfig({name: ServerConfig(**entry) for name, entry in entries.items()})
    servers = McpServers(config, Limits(**{"start": 30, **(limits or {})}))
    try:
        await servers.start()
        yield servers
    finally:
        await servers.close()


@pytest.fixture
def program(tmp_path):
    return {"command": sys.executable, "args": ["-S", mcp_program.__file__], "cwd": str(tmp_path)}


def tool(servers, name):
    return next(tool for tool in servers.tools() if tool.spec.name == name)


async def call(servers, name, **arguments):
    return json.loads((await tool(servers, name).run(arguments, None)).text)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


async def test_the_real_time_server():
    async with started(time={"command": sys.executable, "args": ["-m", "mcp_server_time"]}) as mcp:
        zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
        answer = await call(mcp, "time__convert_time", time="12:00", **zones)
        assert "T21:00" in answer["target"]["datetime"]
        with pytest.raises(ToolError, match="Nowhere"):
            await call(mcp, "time__get_current_time", timezone="Nowhere")


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_a_server_over_http_gets_its_headers(kind):
    remote = MCPServer("remote", log_level="WARNING")

    @remote.tool()
    def key(context: Context) -> str:
        return json.dumps(context.request_context.request.headers["authorization"])

    app, path = (
        (remote.sse_app(), "sse") if kind == "sse" else (remote.streamable_http_app(), "mcp")
    )
    web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"
        serving = asyncio.create_task(web.serve([listener]))
        async with started(a={"url": url, "type": kind, "headers": {"Authorization": "k"}}) as mcp:
            assert await call(mcp, "a__key") == "k"
            web.should_exit = True
            await serving
            with pytest.raises(ToolError, match="was not made"):
                await call(mcp, "a__key")


async def test_only_the_config_waives_approval(program):
    async with started(a={**program, "allow": ["pid"], "channels": ["C1"]}) as mcp:
        assert len(mcp.tools()) == len(mcp_program.TOOLS)
        assert [t.spec.name for t in mcp.tools() if t.approval({}, None) is None] == ["a__pid"]
        assert all(t.at_most_once and t.channels == {"C1"} for t in mcp.tools())
        assert tool(mcp, "a__send").approval({}, None).grant == ""
        assert await call(mcp, "a__send", to="Zoë") == {"to": "Zoë"}
        with pytest.raises(ToolError, match="refused"):
            await call(mcp, "a__refuse")


async def test_a_server_gets_neither_our_keys_nor_our_terminal(program, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    async with started(a={**program, "env": {"TOKEN": "its"}}) as mcp:
        environment = await call(mcp, "a__environment")
    assert environment["TOKEN"] == "its" and "OPENAI_API_KEY" not in environment
    assert "starting" not in "".join(capfd.readouterr())


async def test_a_crash_leaves_the_outcome_unknown_and_is_not_retried(program, tmp_path):
    async with started(a=program) as mcp:
        with pytest.raises(OutcomeUnknown):
            await call(mcp, "a__crash")
        assert await call(mcp, "a__send") == {}
    assert (tmp_path / "calls").read_text().split() == ["crash", "send"]


async def test_a_server_that_died_between_calls_is_started_again(program, tmp_path):
    async with started(a=program, b=program) as mcp:
        pid = await call(mcp, "a__pid")
        os.kill(pid, signal.SIGKILL)
        (tmp_path / "broken").touch()
        with pytest.raises(ToolError, match="was not made"):
            await call(mcp, "a__send")
        assert await call(mcp, "b__send") == {}
        (tmp_path / "broken").unlink()
        pids = await asyncio.gather(*(call(mcp, "a__pid") for _ in range(3)))
        assert len(set(pids) - {pid}) == 1


async def test_a_call_times_out_and_close_kills_a_server_that_will_not_end(program):
    async with started({"call": 0.5}, a=program) as mcp:
        pid = await call(mcp, "a__pid")
        with pytest.raises(OutcomeUnknown, match="no answer"):
            await call(mcp, "a__stubborn")
    assert is_gone(pid)


async def test_slow_and_dead_servers_stop_no_other_and_are_tried_again(program, tmp_path):
    (tmp_path / "broken").touch()
    late = {**program, "env": {"TOKEN": "a-long-secret"}}
    silent = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    missing = {"command": str(tmp_path / "none")}
    with capture_logs() as logs:
        async with started({"start": 0.05, "retry": 0.05}, a=silent, b=missing, c=late) as mcp:
            await until(lambda: {"b", "c"} <= {entry["server"] for entry in logs})
            (tmp_path / "broken").unlink()
            await until(mcp.tools)
            assert await call(mcp, "c__send") == {}
    causes = " ".join(entry.get("cause", "") for entry in logs)
    assert "No such file" in causes and r"\x1b[2Jstarting with ***" in causes


def test_names_are_valid_and_distinct():
    pairs = [("a", "b.c"), ("a", "b_c"), ("a", "b__c"), ("a__b", "c"), ("a_", "b"), ("a", "_b")]
    pairs += [("my wiki", "é"), ("a", "x" * 70), ("a", "x" * 71)]
    names = {tool_name(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_results_are_bounded_and_say_what_is_missing():
    image = types.ImageContent(data="AAAA", mime_type="image/png")
    output = output_of(types.CallToolResult(content=[image] * 5))
    assert output.images == ("data:image/png;base64,AAAA",) * 4 and "left out" in output.text
    long = types.TextContent(text="x" * (MAX_TEXT + 7))
    assert "7 more characters" in output_of(types.CallToolResult(content=[long])).text
    assert (
        output_of(types.CallToolResult(content=[], structured_content={"a": 1})).text == '{"a": 1}'
    )
