"""`taskthread doctor`: every check at once, and a line for each."""

import asyncio

import uvloop

from bot import logs
from bot.operations.checks import machine, mcp, memory, model, slack
from bot.operations.checks.finding import Finding, report
from bot.settings import Settings, SetupError


def doctor() -> bool:
    """Whether nothing failed."""
    logs.silence()
    try:
        settings = Settings.load()
    except SetupError as error:
        # With a server's address in doubt, its key must go nowhere.
        report("Settings", Finding("FAIL", f"{error} The other checks wait for that."))
        return False
    report("Settings", machine.env_file())
    return uvloop.run(_examine(settings))


async def _examine(settings: Settings) -> bool:
    checks = (
        slack.bot_token(settings),
        slack.app_token(settings),
        *model.checks(settings),
        *memory.checks(settings),
        machine.database(settings),
        machine.sandbox(settings),
        *mcp.checks(settings),
    )
    async with asyncio.TaskGroup() as group:
        findings = [group.create_task(check.finding()) for check in checks]
        for check, finding in zip(checks, findings, strict=True):
            report(check.subject, await finding, settings.secrets)
    return not any(finding.result().failed for finding in findings)
