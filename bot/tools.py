"""Builds the toolbox from the settings and from what this machine can do."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import structlog

from agents.runs import store
from agents.runs.database import Database
from agents.tools import volume
from agents.tools.documents import Documents
from agents.tools.files import file_tools
from agents.tools.mcp.config import McpConfigError, load_config
from agents.tools.mcp.servers import McpServers
from agents.tools.sandbox.find import find_sandbox
from agents.tools.saved.tools import SavedTools
from agents.tools.shell import shell_tool
from agents.tools.tool import Scene, Tool
from agents.tools.toolbox import Download, Toolbox
from agents.tools.web.fetch import fetch_tool
from agents.tools.web.search import search_tool
from agents.tools.workspace import Workspaces
from bot.settings import ENV_FILE, Settings, SetupError
from handlers.team import channel_of

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Interface:
    """What Slack or the terminal adds to the tools."""

    download: Download | None
    tools: Sequence[Tool] = ()


async def open_toolbox(
    settings: Settings,
    database: Database,
    interface: Interface,
    stack: AsyncExitStack,
    *,
    hosted_search: bool,
) -> Toolbox:
    mcp = await _mcp_servers(settings.mcp_config, stack)
    sandbox = await find_sandbox(settings.data_dir, private_files(settings, database.place))
    workspaces = Workspaces(await database.run(partial(volume.root_of, data_dir=settings.data_dir)))
    if not isinstance(database.place, Path):
        await database.run(partial(volume.mark, data_dir=settings.data_dir))
        if not await database.run(partial(volume.is_shared, data_dir=settings.data_dir)):
            log.error(volume.NOT_SHARED)
    documents = Documents(sandbox)

    async def earlier(scene: Scene, wanted: int) -> list[int]:
        ids = await database.run(lambda c: store.in_channel(c, scene.channel, wanted))
        return [id for id in ids if id != scene.run_id]

    def external(channel: str) -> list[Tool]:
        tools = mcp.tools() if mcp else []
        return [tool for tool in tools if not tool.channels or channel_of(channel) in tool.channels]

    possible = (
        sandbox and shell_tool(workspaces, sandbox),
        *file_tools(workspaces, documents, earlier),
        fetch_tool(documents.text),
        search_tool(hosted_search, settings.searxng_url, settings.tavily_key),
        *interface.tools,
    )
    built_in = [tool for tool in possible if tool]
    saved = None
    if sandbox:
        saved = SavedTools(database, workspaces, sandbox, (tool.spec.name for tool in built_in))
        built_in.append(saved.saver)
    return Toolbox(workspaces, documents, interface.download, built_in, external, saved)


def private_files(settings: Settings, database: Path | str) -> list[Path]:
    """What no command may read, besides the data folder."""
    return [path for path in (ENV_FILE, database, settings.mcp_config) if isinstance(path, Path)]


async def _mcp_servers(config: Path | None, stack: AsyncExitStack) -> McpServers | None:
    if not config:
        return None
    try:
        servers = McpServers(load_config(config))
    except McpConfigError as error:
        raise SetupError(str(error)) from None
    stack.push_async_callback(servers.close)
    await servers.start()
    return servers
