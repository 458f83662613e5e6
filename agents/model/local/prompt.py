"""What passes between the adapter and the process that holds the model."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

Turn = tuple[Literal["system", "user", "assistant"], str]


class LocalModelError(Exception):
    """The model cannot be loaded. The message is one line, with the cause and the fix."""


@dataclass(frozen=True, slots=True)
class Prompt:
    turns: tuple[Turn, ...]
    limit: int = 1500  # output tokens: about a minute on two cores
    regex: str | None = None  # the reply must match this
    schema: str | None = None  # or this JSON schema
    temperature: float = 0.0
    penalty: float | None = None  # on repeated tokens; it spoils code, so it is a last resort
    prose: bool = False  # what there is of it is worth showing, if it never comes to an end


Generate = Callable[[Prompt], Awaitable[str]]
