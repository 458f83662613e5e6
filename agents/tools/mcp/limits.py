"""How long a server is waited for, and what is left when the wait ends without an answer."""

from dataclasses import dataclass

from agents.tools.tool import ToolError


@dataclass(frozen=True, slots=True)
class Limits:
    """In seconds."""

    start: float = 5
    connect: float = 60  # a first `npx` or `uvx` start installs the server
    check: float = 10
    call: float = 120
    retry: float = 5  # doubles each time


class OutcomeUnknown(ToolError):
    """The call was sent, and may or may not have taken effect."""

    def __init__(self, server: str, cause: str) -> None:
        super().__init__(
            f"The call was sent to the {server} server, but its outcome is unknown ({cause}). "
            "It may have taken effect: do not repeat it before you have checked, and say so."
        )
