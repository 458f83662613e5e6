"""The tools that a run is offered, and its workspace."""

import asyncio
from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from dataclasses import dataclass

from agents.runs.run import Attachment, AttachmentState, Run
from agents.tools.documents import Documents
from agents.tools.files import IMAGES
from agents.tools.tool import Tool, ToolError
from agents.tools.workspace import MAX_FILE, TooLarge, Workspaces

MOST_TOOLS = 120  # OpenAI takes 128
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

    def offered(self, run: Run) -> dict[str, Tool]:
        tools = [*self.built_in, *self.external(run.channel)][:MOST_TOOLS]
        return {tool.spec.name: tool for tool in tools}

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
