"""Lines from whoever runs `try`: typed under a live plan, or piped in."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncGenerator, Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output


def is_interactive() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


async def typed(above: Callable[[], str], interrupt: Callable[[], None]) -> AsyncGenerator[str]:
    """Keeps `above()` on screen over the prompt. Ends at Ctrl-D."""
    session: PromptSession[str] = PromptSession(
        lambda: above() + "\n> ", output=create_output(sys.stderr), erase_when_done=True
    )
    while True:
        try:
            yield await session.prompt_async(
                placeholder=[("italic ansibrightblack", "type to steer; Ctrl-C stops")],
                refresh_interval=0.25,
                handle_sigint=False,
                set_exception_handler=False,
            )
        except KeyboardInterrupt:
            interrupt()
        except EOFError:
            return


async def piped() -> AsyncGenerator[str]:
    """Lines that arrive together are one message, so a whole file can be piped in."""
    loop = asyncio.get_running_loop()
    chunks: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        """On a thread, since the event loop cannot watch a regular file."""
        chunk = b"start"
        while chunk and not loop.is_closed():
            try:
                chunk = os.read(0, 2**20)
            except OSError:
                chunk = b""
            loop.call_soon_threadsafe(chunks.put_nowait, chunk)

    threading.Thread(target=read, daemon=True).start()
    rest = b""
    while chunk := await chunks.get():
        lines, _, rest = (rest + chunk).rpartition(b"\n")
        yield lines.decode("utf-8-sig", "replace")
    yield rest.decode("utf-8-sig", "replace")
