import asyncio
import copy

import pytest

from bot.operations.checks.finding import Check
from tests.standins.openai import Reply
from tests.standins.script import Task


async def test_a_good_set_up_passes_and_changes_nothing(world, mcp_config):
    env = world.environment(pinecone=True, mcp_config=mcp_config(mail={}))
    process = await world.launch("doctor", env=env)
    assert await process.wait() == 0
    subjects = [line[6:24].strip() for line in world.log.splitlines()]
    assert subjects == [
        *("Settings", "Slack bot token", "Slack app token", "Structured output", "Tool call"),
        *("Embeddings", "Pinecone", "Database", "Sandbox", "MCP mail"),
    ]
    assert not (world.pinecone.indexes or world.slack.connections)
    assert [path.name for path in world.folder.iterdir() if path.is_dir()] == []


@pytest.mark.sqlite
async def test_every_fault_gets_its_own_line_with_the_fix(world, command, mcp_config):
    world.expected_refusals.add("invalid_auth")
    world.slack.manifest = copy.deepcopy(world.slack.manifest)
    world.slack.manifest["oauth_config"]["scopes"]["bot"].remove("files:write")
    world.openai.answer = lambda call: Reply("Hello!", seconds=0)
    world.openai.embeddings_down = True
    world.pinecone.key = "another"
    (world.folder / "broken").touch()
    (world.folder / "taskthread.db").write_text("not a database" * 100)
    config = mcp_config(mail={"env": {"TOKEN": "the-servers-secret"}}, gone={"command": "./gone"})
    env = world.environment(
        pinecone=True, mcp_config=config, data_dir=world.folder, SLACK_APP_TOKEN="xapp-wrong"
    )
    ended = await command("doctor", env=env)
    assert ended.status == 1
    for subject, words in {
        "Slack bot token": "lacks files:write",
        "Slack app token": "refuses SLACK_APP_TOKEN",
        "Structured output": "TASKTHREAD_MODEL",
        "Tool call": "TASKTHREAD_MODEL",
        "Embeddings": "TASKTHREAD_EMBEDDING_MODEL",
        "Pinecone": "PINECONE_API_KEY",
        "Database": "restore a backup",
        "MCP mail": "starting with ***",
        "MCP gone": "No such file",
    }.items():
        assert ended.line(subject).startswith("FAIL") and words in ended.line(subject)
    assert "\x1b" not in ended.out


async def test_beside_serve_it_finds_an_index_of_another_dimension(world, command):
    await world.start(pinecone=True, pinecone_index="ours")
    await world.post([Task("a")]).answered()
    env = world.environment(pinecone=True, pinecone_index="ours", embedding_model="wider")
    ended = await command("doctor", env=env)
    assert ended.status == 1 and ended.out.count("FAIL") == 1
    assert "dimension 512" in ended.line("Pinecone") and "needs 1536" in ended.line("Pinecone")
    assert "runs: 1" in ended.line("Database") and ended.line("MCP").startswith("note")
    await world.settle()


async def test_no_key_is_sent_while_a_setting_is_in_doubt(world, command):
    ended = await command("doctor", env=world.environment(max_usd="lots"))
    assert ended.status == 1 and "TASKTHREAD_MAX_USD" in ended.line("Settings")
    assert not (world.slack.calls or world.openai.calls)


async def test_silence_and_strange_errors_become_findings():
    async def crash():
        raise KeyError("a secret")

    silent = await Check("x", asyncio.Event().wait(), "Mend it.", 0).finding()
    crashed = await Check("x", crash(), "Mend it.").finding()
    assert silent.failed and silent.text == "No answer in time. Mend it."
    assert crashed.failed and crashed.text == "The check failed (KeyError). Mend it."


async def test_http_mode_needs_no_app_token(world, command):
    env = world.environment(SLACK_APP_TOKEN="", SLACK_SIGNING_SECRET="a-signing-secret")
    ended = await command("doctor", env=env)
    assert ended.status == 0 and "HTTP mode" in ended.line("Slack app token")
