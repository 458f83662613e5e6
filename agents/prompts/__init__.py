"""Prompts are the Jinja templates beside this file.

`room` is the most characters that one quoted text may take. It falls when a prompt overflows.
"""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined

from agents.model.calls import Message, ToolSpec

IMAGE_ROOM = 2_000  # with less room than this, a prompt gives up its images
NO_ROOM = "[Images are left out, for room.]"
_OUR_CLOSING_TAG = re.compile(
    r"</(?=\s*(objective|thread|memory|memories|answer|recent_answers|tasks?|result|steers?|"
    r"question|note|needs|refused|instruction|files|notes|skills?|tools|calls?|output)\s*>)",
    re.IGNORECASE,
)


def clip(text: str, room: int) -> str:
    """A long text loses its middle."""
    if (excess := len(text) - room) <= 40:
        return text
    head = room - room // 4
    return f"{text[:head]}\n[… {excess} characters left out …]\n{text[head + excess :]}"


def quote(text: str, room: int) -> str:
    """Text from elsewhere, unable to close the tag around it."""
    return _OUR_CLOSING_TAG.sub(r"<\\/", clip(text, room))


def _names(paths: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(PurePath(path).name for path in paths))


@lru_cache
def _date(day: date) -> str:
    return f"{day:%A}, {day.day} {day:%B %Y}"


def _moment(at: float) -> str:
    moment = datetime.fromtimestamp(at, UTC)
    return f"{_date(moment.date())}, {moment.time().isoformat('seconds')} UTC"


_templates = Environment(
    loader=PackageLoader("agents", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"quote": quote, "moment": _moment, "names": _names}


def render(name: str, **values: object) -> str:
    return _templates.get_template(f"{name}.md").render(values).strip()


def system(name: str, tools: Iterable[ToolSpec], room: int = 0) -> Message:
    """The same for most calls of a day, which therefore share one copy."""
    today = _date(datetime.now(UTC).date())
    return _system(name, tuple((tool.name, tool.description) for tool in tools), room, today)


@lru_cache(maxsize=64)
def _system(name: str, tools: tuple[tuple[str, str], ...], room: int, today: str) -> Message:
    return Message("system", render(name, tools=dict(tools), room=room, today=today))


def load() -> None:
    """Compile every template now, so that no run waits for it."""
    for name in _templates.list_templates(["md"]):
        _templates.get_template(name)
