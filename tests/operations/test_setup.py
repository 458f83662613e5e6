import asyncio
import json
import signal
from urllib.parse import unquote

import pytest

from bot.operations import env_file
from bot.settings import given_values
from tests.standins.slack import APP_TOKEN, BOT_TOKEN
from tests.world import MANIFEST, OPENAI_KEY, PINECONE_KEY, until

KEYS = {
    "SLACK_BOT_TOKEN": BOT_TOKEN,
    "SLACK_APP_TOKEN": APP_TOKEN,
    "OPENAI_API_KEY": OPENAI_KEY,
    "PINECONE_API_KEY": PINECONE_KEY,
}


def keyless(world):
    return {k: v for k, v in world.environment(pinecone=True).items() if k not in KEYS}


def saved(world):
    return given_values({}, world.folder / ".env")


async def test_from_nothing_to_a_working_bot(world, command):
    world.expected_refusals.add("invalid_auth")
    answers = (APP_TOKEN, "xoxb-wrong", f' "{BOT_TOKEN}"\r', APP_TOKEN, OPENAI_KEY, PINECONE_KEY)
    ended = await command("setup", env=keyless(world), stdin="\n".join(answers))
    assert ended.status == 0
    assert "starts with xoxb-" in ended.out and "Slack refuses SLACK_BOT_TOKEN" in ended.out
    assert json.loads(unquote(ended.out.partition("manifest_json=")[2].split()[0])) == MANIFEST
    assert saved(world) == KEYS
    assert (world.folder / ".env").stat().st_mode & 0o777 == 0o600


async def test_a_compatible_server_gets_no_key_of_another(world, command):
    env = keyless(world)
    url = env.pop("OPENAI_BASE_URL")
    (world.folder / ".env").write_text(
        f"SLACK_BOT_TOKEN={BOT_TOKEN}\nSLACK_APP_TOKEN=your token here\n"
        f"OPENAI_BASE_URL={url}/old\nOPENAI_API_KEY={OPENAI_KEY}\n"
    )
    ended = await command("setup", env=env, stdin=f"\n{APP_TOKEN}\n{url}\n\nllama\n\n")
    assert ended.status == 0 and "Run: unset TASKTHREAD_MODEL" in ended.out
    assert saved(world) == {
        "SLACK_BOT_TOKEN": BOT_TOKEN,
        "SLACK_APP_TOKEN": APP_TOKEN,
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "",
        "TASKTHREAD_MODEL": "llama",
    }
    assert {call.body["model"] for call in world.openai.calls} == {"llama"}


async def test_input_that_ends_says_what_is_left(world, command):
    world.openai.answer = lambda call: pytest.fail("no model was chosen")
    env = keyless(world)
    del env["OPENAI_BASE_URL"]
    ended = await command("setup", env=env, stdin=BOT_TOKEN)
    assert ended.status == 1 and "Still to do: SLACK_APP_TOKEN, the model." in ended.out


async def test_ctrl_c_loses_nothing(world):
    process = await world.launch("setup", env=keyless(world), stdin=asyncio.subprocess.PIPE)
    process.stdin.write(f"{BOT_TOKEN}\n".encode())
    await until(lambda: "SLACK_APP_TOKEN (" in world.log)
    process.send_signal(signal.SIGINT)
    assert await process.wait() == 130
    assert saved(world) == {"SLACK_BOT_TOKEN": BOT_TOKEN} and "Traceback" not in world.log


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        ("", "utf-8"),
        ("", "cp1252"),
        ("\ufeff", "utf-8"),
        ("\ufeff", "utf-16-le"),
        ("", "utf-16-be"),
    ],
)
def test_env_keeps_all_else_byte_for_byte(tmp_path, bom, encoding, end):
    def stored(text):
        return (bom + text.replace("\n", end)).encode(encoding)

    file = tmp_path / ".env"
    file.write_bytes(stored('# Zoë\n\nexport A="o # ld"  # why\nOTHER="x\ny"\nb= # soon\nA=again'))
    env_file.update(file, {"A": "new", "B": "b", "C": "it's #1"})
    assert file.read_bytes() == stored(
        "# Zoë\n\nexport A=new  # why\nOTHER=\"x\ny\"\nb=b # soon\nA=new\nC='it\\'s #1'\n"
    )
    assert given_values({}, file)["C"] == "it's #1"
    assert list(tmp_path.iterdir()) == [file] and file.stat().st_mode & 0o777 == 0o600
