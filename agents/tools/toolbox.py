"""The tools that a run is offered, and its workspace."""

import asyncio
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from dataclasses import dataclass

from agents.memory.entries import Recollection
from agents.runs.run import Attachment, AttachmentState, Run
from agents.tools.documents import Documents
from agents.tools.files import IMAGES
from agents.tools.saved.tools import SavedTools
from agents.tools.tool import Tool, ToolError
from agents.tools.workspace import MAX_FILE, TooLarge, Workspaces

MOST_TOOLS = 128  # as many as OpenAI takes
MOST_FIXED = 120  # the rest is for saved tools
MOST_IMAGES = 4

# An attachment's bytes, from the interface that it came through. Raises `ToolError`.
Download = Callable[[Attachment], AsyncIterable[bytes]]


@dataclass(frozen=True, slots=True)
class Toolbox:
    workspaces: Workspaces
    documents: Documents
    download: Download | None  # a worker without one is given no attachment to fetch
    built_in: Sequence[Tool]
    external: Callable[[str], Iterable[Tool]]  # for a channel; they come and go with their servers
    saved: SavedTools | None = None  # None without a sandbox

    def offered(self, run: Run, saved: Sequence[Recollection] = ()) -> dict[str, Tool]:
        """With as many of `saved` as fit. None of those takes another tool's name."""
        fixed = [*self.built_in, *self.external(run.channel)][:MOST_FIXED]
        tools = {tool.spec.name: tool for tool in fixed}
        if self.saved:
            for entry in saved[: MOST_TOOLS - len(tools)]:
                tools.setdefault(entry.title, self.saved.tool(entry))
        return tools

    async def store(self, run: Run, attachment: Attachment) -> str:
        """Its name in the workspace."""
        assert self.download
        if attachment.size > MAX_FILE:
            raise TooLarge(attachment.name)
        try:
            return await self.workspaces.add(run.id, attachment.name, self.download(attachment))
        except OSError as error:
            raise ToolError(f"I could not save it: {error.strerror}.") from None

    async def pictures(self, run: Run) -> tuple[str, ...]:
        """The newest attached images, as data URLs. A task's `read_file` explains a broken one."""
        stored = (a.name for a in run.attachments if a.state is AttachmentState.STORED)
        pictures = []
        for name in [name for name in stored if name.lower().endswith(IMAGES)][-MOST_IMAGES:]:
            try:
                data = await asyncio.to_thread(self.workspaces.of(run.id).read, (name,))
                pictures.append(await self.documents.image(data, name))
            except (OSError, ToolError):
                continue
        return tuple(pictures)
