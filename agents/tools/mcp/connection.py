"""One connection to one server, from its start to its end."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TextIO

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client import Transport, stdio
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from agents.tools.mcp.config import ServerConfig

CLOSE_SECONDS = 2.5

# The SDK's own waits add up to more than the five seconds that a shutdown may take.
stdio.PROCESS_TERMINATION_TIMEOUT = 1.0
stdio.FORCE_KILL_TIMEOUT = 0.5
# These log what a server sent, unescaped, and URLs, which may hold a key.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Connection:
    """Lives in a task of its own: the SDK must be left by the task that entered it, and it cancels
    that task when the transport fails."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._client: Client | None = None
        self._error: Exception = ConnectionError()
        self._stderr = b""
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._task = asyncio.create_task(self._live())

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self._error
        return self._client

    async def close(self) -> None:
        self._scope.cancel()
        await asyncio.wait([self._task], timeout=CLOSE_SECONDS)
        self._task.cancel()

    def explain(self, error: BaseException) -> str:
        """For the operator's log: escaped, and without the config's secrets."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        text = str(error) if isinstance(error, OSError | MCPError) else ""
        text = f"{type(error).__name__} {text} {self._stderr.decode(errors='replace')}"
        config = self._config
        values = " ".join((config.url, *config.args, *config.env.values()))
        for secret in f"{values} {' '.join(config.headers.values())}".split():
            if len(secret) >= 8:
                text = text.replace(secret, "***")
        return ascii(" ".join(text.split())[-500:])[1:-1]

    async def _live(self) -> None:
        try:
            with self._scope:
                async with AsyncExitStack() as stack:
                    transport = await self._transport(stack)
                    # A result that breaks its schema still tells that the call was made.
                    client = Client(transport, cache=None, validate_tool_results=False)
                    self._client = await stack.enter_async_context(client)
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._error = error
        finally:
            self._client = None
            self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Transport:
        config = self._config
        if config.command:
            parameters = StdioServerParameters(
                command=config.command, args=list(config.args), env=config.env, cwd=config.cwd
            )
            return stdio.stdio_client(parameters, await stack.enter_async_context(self._errlog()))
        if config.type == "sse":
            return sse_client(config.url, config.headers)
        http = httpx2.AsyncClient(headers=config.headers, timeout=httpx2.Timeout(30, read=300))
        await stack.enter_async_context(http)
        return streamable_http_client(config.url, http_client=http, keep_open_on_network_error=True)

    @asynccontextmanager
    async def _errlog(self) -> AsyncIterator[TextIO]:
        """A pipe of which only the end is kept, to say why a server failed."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)

        def keep() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(reading, 2**16))[-8000:]

        loop = asyncio.get_running_loop()
        loop.add_reader(reading, keep)
        try:
            with os.fdopen(writing, "w") as errlog:
                yield errlog
        finally:
            loop.remove_reader(reading)
            keep()
            os.close(reading)
