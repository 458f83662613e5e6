import asyncio
import json
import logging
import os
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from unittest import mock

import pytest
from click.testing import CliRunner

from bot import cli, logs
from tests.tools import mcp_program


@dataclass
class Ended:
    status: int
    out: str
    err: str

    def line(self, subject):
        return next(line for line in self.out.splitlines() if line[6:].startswith(subject))


@pytest.fixture
def command(world, monkeypatch):
    """Runs a command in a thread of this process, which spares each test the imports."""
    monkeypatch.chdir(world.folder)

    async def run(*arguments, env=None, stdin=None):
        with (
            mock.patch.dict(os.environ, env or world.environment(), clear=True),
            mock.patch.object(logs, "configure"),  # the world's logging stays
        ):
            invoke = CliRunner(catch_exceptions=False).invoke
            result = await asyncio.to_thread(invoke, cli.main, list(map(str, arguments)), stdin)
        logging.disable(logging.NOTSET)
        assert not any(key in result.output for key in ("xoxb-test", "xapp-test", "sk-test"))
        return Ended(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def mcp_config(world):
    """Writes a config whose servers are the test program, unless `fields` say otherwise."""

    def write(**servers):
        program = {"command": sys.executable, "args": ["-S", mcp_program.__file__]}
        entries = {name: program | fields for name, fields in servers.items()}
        path = world.folder / "mcp.json"
        path.write_text(json.dumps({"mcpServers": entries}))
        return path

    return write


@pytest.fixture
def sql(world):
    """A statement on the database of `serve`, from outside it."""

    def execute(statement, *values):
        database = sqlite3.connect(world.folder / "data" / "taskthread.db", timeout=20)
        with closing(database), database:
            return database.execute(statement, values).fetchall()

    return execute
