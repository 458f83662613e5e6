"""The real sandboxes, for tests. One that is absent is skipped, except in CI."""

import os

import pytest
from structlog.testing import capture_logs

from agents.tools.sandbox.bubblewrap import bubblewrap
from agents.tools.sandbox.confined import Sandbox
from agents.tools.sandbox.find import find_sandbox
from agents.tools.sandbox.sandlock import sandlock

KINDS = {"bubblewrap": bubblewrap, "sandlock": sandlock}
_checked = {}


async def sandbox_of(name, folder):
    if name not in _checked:
        with capture_logs() as logs:
            _checked[name] = await find_sandbox(folder, kinds=[KINDS[name]]), logs
    found, logs = _checked[name]
    if not found:
        refuse = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        refuse(f"{name} does not work here: {logs[-1][name] if logs else 'see the log'}")
    return Sandbox(found.confinement, found.caps)
