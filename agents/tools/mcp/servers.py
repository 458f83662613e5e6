"""All the configured servers. The SDK is slow to load, so it waits until one is started."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from agents.tools.mcp.config import McpConfig
from agents.tools.mcp.limits import Limits
from agents.tools.tool import Tool

if TYPE_CHECKING:
    from agents.tools.mcp.server import Server


class McpServers:
    def __init__(self, config: McpConfig, limits: Limits | None = None) -> None:
        self._config = config
        self._limits = limits or Limits()
        self._servers: list[Server] = []
        self._finding: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Waits a few seconds at most. A server that answers later adds its tools then."""
        if not self._config.servers:
            return
        module = await asyncio.to_thread(import_module, "agents.tools.mcp.server")
        for name, config in self._config.servers.items():
            server = module.Server(name, config, self._limits)
            self._servers.append(server)
            self._finding.append(asyncio.create_task(server.find_tools()))
        try:
            async with asyncio.timeout(self._limits.start):
                for server in self._servers:
                    await server.tried.wait()
        except TimeoutError:
            return

    def tools(self) -> list[Tool]:
        unique = {tool.spec.name: tool for server in self._servers for tool in server.tools}
        return list(unique.values())

    async def close(self) -> None:
        for task in self._finding:
            task.cancel()
        await asyncio.gather(*(server.close() for server in self._servers))
