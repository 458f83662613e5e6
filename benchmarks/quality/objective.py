"""The objectives, which are the TOML files in objectives/, and what an arm makes of one."""

import tomllib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict


class Objective(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    kind: str
    held_out: bool = False

    text: str
    files: dict[str, str] = {}
    earlier: tuple[str, ...] = ()  # objectives posted before it in the same channel
    steer: str = ""
    first: "Objective | None" = None  # the job that this one repeats

    figure: float | None = None
    within: float = 0.005
    has: tuple[str, ...] = ()  # regular expressions
    lacks: tuple[str, ...] = ()
    program: str = ""  # the file that `test` tests
    mark: str = ""  # a regular expression that tells that file from an answer's other code
    test: str = ""


@dataclass(slots=True)
class Attempt:
    """Filled in as an arm works, so that one that runs out of time is charged too."""

    answer: str = ""
    files: dict[str, str] = field(default_factory=dict)
    calls: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    seconds: float = 0
    timed_out: bool = False
    transcript: list[str] = field(default_factory=list)
    first: "Attempt | None" = None


Arm = Callable[[Objective], Awaitable[Attempt]]


def load() -> list[Objective]:
    return [
        _objective({"name": name, "kind": file.stem.partition("-")[2], **fields})
        for file in sorted(Path(__file__).with_name("objectives").glob("*.toml"))
        for name, fields in tomllib.loads(file.read_text()).items()
    ]


def _objective(fields: dict[str, Any]) -> Objective:
    if first := fields.pop("first", None):
        return Objective(**fields, first=Objective(**fields | first))
    return Objective(**fields)
