"""What a tool is, what it may know, and what it gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agents.memory.entries import Draft
from agents.model.calls import Json, Message, Request, ToolSpec


class ToolError(Exception):
    """A call failed in a way that the model should read and may correct."""


class OutcomeUnknown(ToolError):
    def __init__(self, target: str, cause: str) -> None:
        super().__init__(
            f"The call was sent to {target}, but its outcome is unknown ({cause}). "
            "It may have taken effect: do not repeat it before you have checked, and say so."
        )


@dataclass(frozen=True, slots=True)
class Scene:
    """The run in which a call is made."""

    run_id: int
    channel: str
    said: tuple[str, ...]  # what members wrote: the objective and the steers
    links: frozenset[str]  # from the run's earlier `Output.links`
    grants: frozenset[str]  # from the run's approved `Approval.grant`s
    ask: Callable[[Request], Awaitable[Message]]  # a model call on the run's budget
    forgotten: bool = False  # it may add nothing more to the channel's memory


@dataclass(frozen=True, slots=True)
class SharedFile:
    name: str
    path: str  # a copy that no task can change any more


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    images: tuple[str, ...] = ()  # data URLs
    shared: tuple[SharedFile, ...] = ()  # to hand to the people in the thread
    links: tuple[str, ...] = ()  # URLs that stood verbatim in a search result or a page
    ok: bool = True  # false if it ran and failed, as a command may
    kept: Draft | None = None  # for the channel's memory, committed with this output


@dataclass(frozen=True, slots=True)
class Approval:
    """A call that a person must allow first."""

    reason: str
    grant: str = ""  # what a yes also covers for the rest of the run, such as a host


@dataclass(frozen=True, slots=True)
class Tool:
    spec: ToolSpec
    run: Callable[[Json, Scene], Awaitable[Output]]
    approval: Callable[[Json, Scene], Approval | None] = lambda arguments, scene: None
    at_most_once: bool = False  # it acts on the world, so a crash must not repeat it
    channels: frozenset[str] = frozenset()  # where it is offered; empty means everywhere
