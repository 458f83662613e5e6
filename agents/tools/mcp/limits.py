"""How long a server is waited for."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    """In seconds."""

    start: float = 5
    connect: float = 60  # a first `npx` or `uvx` start installs the server
    check: float = 10
    call: float = 120
    retry: float = 5  # doubles each time
