"""One configured server: its tools, and calls that are made at most once."""

import asyncio

import structlog
from mcp import Client, MCPError, types

from agents.model.calls import Json
from agents.tools.mcp.config import ServerConfig
from agents.tools.mcp.connection import Connection
from agents.tools.mcp.limits import Limits
from agents.tools.mcp.translate import output_of, spec_of
from agents.tools.tool import Approval, OutcomeUnknown, Output, Scene, Tool, ToolError

log = structlog.get_logger()

MAX_TOOLS = 500


class Server:
    def __init__(self, name: str, config: ServerConfig, limits: Limits) -> None:
        self.tools: list[Tool] = []  # kept while the server is down, so that a call revives it
        self.tried = asyncio.Event()
        self._name, self._config, self._limits = name, config, limits
        self._connection: Connection | None = None
        self._lock = asyncio.Lock()
        self._calls = 0
        self._closed = False

    async def find_tools(self) -> None:
        """Ends once the server has answered."""
        pause = self._limits.retry
        while await self._ready() is None:
            self.tried.set()
            await asyncio.sleep(pause)
            pause = min(pause * 2, 300)
        self.tried.set()
        log.info("mcp_connected", server=self._name, tools=len(self.tools))

    async def close(self) -> None:
        self._closed = True
        await self._disconnect()

    async def _disconnect(self) -> None:
        if self._connection:
            await self._connection.close()
            self._connection = None

    async def _ready(self) -> Client | None:
        """A client that has just answered: a death found now, not by the call, leaves no doubt."""
        async with self._lock:
            if connection := self._connection:
                try:
                    async with asyncio.timeout(self._limits.check):
                        client = await connection.client()
                        # A server that is busy with a call may be silent without being dead.
                        return client if self._calls else await self._listed(client)
                except Exception as error:
                    cause = connection.explain(error)
                    log.warning("mcp_connection_lost", server=self._name, cause=cause)
                    await self._disconnect()
            if self._closed:
                return None
            connection = self._connection = Connection(self._config)
            try:
                async with asyncio.timeout(self._limits.connect):
                    return await self._listed(await connection.client())
            except Exception as error:
                await self._disconnect()
                log.warning("mcp_unreachable", server=self._name, cause=connection.explain(error))
                return None

    async def _listed(self, client: Client) -> Client:
        page = await client.list_tools()
        listed = list(page.tools)
        while page.next_cursor and len(listed) < MAX_TOOLS:
            page = await client.list_tools(cursor=page.next_cursor)
            listed += page.tools
        self.tools = [self._tool(tool) for tool in listed[:MAX_TOOLS]]
        return client

    def _tool(self, listed: types.Tool) -> Tool:
        spec = spec_of(self._name, listed)
        allowed = not self._config.allow.isdisjoint((listed.name, spec.name))
        approval = None if allowed else Approval(f"This call goes to the {self._name} server.")

        async def run(arguments: Json, scene: Scene) -> Output:
            return output_of(await self._call(listed.name, arguments))

        return Tool(
            spec,
            run,
            lambda arguments, scene: approval,
            at_most_once=True,
            channels=self._config.channels,
        )

    async def _call(self, tool: str, arguments: Json) -> types.CallToolResult:
        client = await self._ready()
        if client is None:
            raise ToolError(f"The call was not made: the {self._name} server cannot be reached.")
        self._calls += 1
        try:
            async with asyncio.timeout(self._limits.call):
                # `Client.call_tool` would send the call again when a server asks it to.
                return await client.session.call_tool(tool, arguments)
        except TimeoutError:
            raise OutcomeUnknown(self._name, f"no answer in {self._limits.call:g} s") from None
        except MCPError as error:
            if error.code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND):
                raise ToolError(f"The server refused the call: {error.message[:2000]}") from None
            raise OutcomeUnknown(self._name, error.message[:2000]) from None
        except Exception:
            raise OutcomeUnknown(self._name, "no usable answer") from None
        finally:
            self._calls -= 1
