"""A model call, in words that belong to no one API."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json  # a JSON schema

    @cached_property
    def size(self) -> int:
        return len(json.dumps([self.name, self.description, self.parameters]))


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, so possibly malformed


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    images: tuple[str, ...] = ()  # data URLs, on a user or tool message
    reasoning: tuple[Json, ...] = ()  # opaque items that the Responses API wants back
    citations: tuple[str, ...] = ()  # URLs that the hosted search returned, by the server's word

    def without_images(self, why: str) -> "Message":
        """The model is told, or it would describe an image that it cannot see."""
        return replace(self, text=f"{self.text}\n{why}", images=()) if self.images else self


@dataclass(frozen=True)
class Schema:
    name: str
    definition: Json  # strict: every property required, no others allowed

    @cached_property
    def size(self) -> int:
        return len(json.dumps(self.definition))


@dataclass(frozen=True, slots=True)
class Request:
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    schema: Schema | None = None
    searches: int = 0  # how often the provider's hosted web search may be used
    steered: bool = False  # a review that someone has just asked for, which goes before others


@dataclass(slots=True)
class Usage:
    """Filled in while a reply arrives, so that an aborted call can be charged too."""

    refused: bool = False  # the server turned the request away, which costs nothing
    received: int = 0  # bytes of output so far
    behind: float = 0  # seconds of output, at most, that have come and are not read yet
    tokens_in: int | None = None  # the server's own counts, once it has given them
    tokens_out: int | None = None
    tokens_cached: int = 0
    searches: int = 0


class Model(Protocol):
    @property
    def name(self) -> str: ...

    async def complete(self, request: Request, allowance: int, usage: Usage) -> Message:
        """One attempt, of at most `allowance` output tokens: a whole reply, or a `ModelError`.

        Cancelling the asyncio task ends the generation at once.
        """

    async def close(self) -> None: ...
