"""A check's outcome, as one line."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Literal

import click

from agents.memory.index import Refused
from agents.model.errors import ModelError
from bot.logs import redacted
from bot.settings import SetupError
from bot.terminal.screen import inert

SECONDS = 15
_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


@dataclass(frozen=True, slots=True)
class Finding:
    level: Literal["ok", "note", "FAIL"]
    text: str

    @property
    def failed(self) -> bool:
        return self.level == "FAIL"


@dataclass(frozen=True, slots=True)
class Check:
    subject: str
    work: Awaitable[Finding]
    fix: str  # for silence, and for an error that nothing explains
    seconds: float = SECONDS

    async def finding(self) -> Finding:
        """Never raises."""
        try:
            async with asyncio.timeout(self.seconds):
                return await self.work
        except (SetupError, ModelError, Refused) as error:
            text = str(error)
            has_fix = isinstance(error, SetupError | Refused) or ". " in text
            return Finding("FAIL", text if has_fix else f"{text} {self.fix}")
        except TimeoutError:
            return Finding("FAIL", f"No answer in time. {self.fix}")
        except Exception as error:  # a library's own words may quote a key
            return Finding("FAIL", f"The check failed ({type(error).__name__}). {self.fix}")


def report(subject: str, finding: Finding, secrets: Sequence[str] = ()) -> None:
    level = click.style(f"{finding.level:<4}", _COLOURS[finding.level])
    subject, text = (" ".join(inert(part).split()) for part in (subject, finding.text))
    click.echo(redacted(f"{level}  {subject:<17}  {text}", secrets))
