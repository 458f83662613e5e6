"""Each MCP server is started and asked for its tools. None is called."""

import asyncio

from agents.tools.mcp.config import McpConfigError, ServerConfig, load_config
from bot.operations.checks.finding import SECONDS, Check, Finding
from bot.settings import Settings, SetupError

START_SECONDS = 20


def checks(settings: Settings) -> list[Check]:
    try:
        servers = load_config(settings.mcp_config).servers if settings.mcp_config else {}
    except McpConfigError as error:
        return [_known(Finding("FAIL", str(error)))]
    if not servers:
        return [_known(Finding("note", "No servers. TASKTHREAD_MCP_CONFIG names a file of them."))]
    fix = f"Check its entry in {settings.mcp_config}."
    return [
        Check(f"MCP {name}", _server(config, fix), fix, START_SECONDS + SECONDS)
        for name, config in servers.items()
    ]


def _known(finding: Finding) -> Check:
    return Check("MCP", asyncio.sleep(0, finding), "")


async def _server(config: ServerConfig, fix: str) -> Finding:
    from agents.tools.mcp.connection import Connection  # the SDK is slow to load

    connection = Connection(config)
    try:
        async with asyncio.timeout(START_SECONDS):
            page = await (await connection.client()).list_tools()
    except Exception as error:
        await connection.close()  # which collects the last that it wrote
        if isinstance(error, TimeoutError):
            fix += " If npx or uvx is still installing it, try again."
        raise SetupError(f"It does not answer ({connection.explain(error)}). {fix}") from None
    finally:
        await connection.close()
    more = " or more" if page.next_cursor else ""
    return Finding("ok", f"Answers (tools: {len(page.tools)}{more})")
