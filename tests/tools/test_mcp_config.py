import json
import subprocess
import sys

import pytest

from agents.tools.mcp.config import McpConfigError, load_config

TYPED = """{ // the team's servers
  "mcpServers": {
    "mail": {"command": "mail", "args": ["café", 25], "channels": ["C1"], "allow": ["list"],},
    "wiki": {"url": "https://wiki.test/mcp", "autoApprove": ["edit"]}, /* later: */
    "old": {"disabled": true},
  },
}""".replace("\n", "\r\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    (tmp_path / "mcp.json").write_bytes(TYPED.encode(encoding))
    mail, wiki = load_config(tmp_path / "mcp.json").servers.values()
    assert (mail.args, mail.channels, mail.allow) == (("café", "25"), {"C1"}, {"list"})
    assert (wiki.url, wiki.allow) == ("https://wiki.test/mcp", set())


def server(**entry):
    return json.dumps({"mcpServers": {"a": {"command": "a", "env": {"K": "s3cret"}, **entry}}})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (server(chanels=["C1"]), "write 'channels'"),
        (server(Channels=["C1"]), "write 'channels'"),
        (server(rooms=["C1"]), "'rooms' is not a setting"),
        (server(channels=[]), "is empty"),
        (server(channels=None), "valid list"),
        (server(channels="C1"), "valid list"),
        (server(channels=["#general"]), "takes ids"),
        (server(allow=["*"]), "by name"),
        (server(url="https://a.test"), "either"),
        (server(type="sse"), "does not fit"),
        (server(headers={"A": "${KEY}"}), "not expanded"),
        ('{"mcpServers": {}, "channels": ["C1"]}', "outside any server"),
        ('{"mcpServers": {"a": {}, "a": {}}}', "Duplicate"),
        ('{"mcpServers":\n{"a" 1}}', "line 2"),
        ('{"servers": {}}', "mcpServers"),
        ('{"é": 1}', "UTF-8"),
        ("", "not valid JSON"),
        pytest.param("[" * 5000, "not valid JSON", id="deep"),
        pytest.param(" " * 100_001, "100 kB", id="large"),
    ],
)
def test_a_fault_gets_one_line_without_secrets(tmp_path, text, message):
    (tmp_path / "mcp.json").write_text(text, "cp1252")
    with pytest.raises(McpConfigError, match=message) as raised:
        load_config(tmp_path / "mcp.json")
    assert "\n" not in str(raised.value) and "s3cret" not in str(raised.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(McpConfigError, match="check the path"):
        load_config(tmp_path / "none.json")


def test_the_sdk_is_not_loaded_before_it_is_needed(pytestconfig):
    code = "import sys, agents.tools.mcp.servers; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=pytestconfig.rootpath).returncode == 0
