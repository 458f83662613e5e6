"""How tool calls and their outputs are shown, to the model and to people."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from agents import prompts
from agents.model.calls import Json, Message, ToolCall
from agents.runs.steps import Step

RECENT = 4  # steps at the end, which get more room than the rest, and keep their images longer
DOING_LENGTH = 70
_CLOSING_TAG = re.compile(r"</(?=\s*tool_output)", re.IGNORECASE)


def fitted(steps: list[Step], room: int) -> Iterator[Message]:
    for age, step in zip(range(len(steps), 0, -1), steps, strict=True):
        message, own = step.message, room if age <= RECENT else room // 2
        if message.role == "tool":
            text = _CLOSING_TAG.sub(r"<\\/", prompts.clip(message.text, own))
            message = replace(message, text=f"<tool_output>\n{text}\n</tool_output>")
            fits = room >= prompts.IMAGE_ROOM * (1 if age <= RECENT else 5)
            yield message if fits else message.without_images(prompts.NO_ROOM)
        else:
            calls = tuple(_clipped(call, own) for call in message.tool_calls)
            yield replace(message, text=prompts.clip(message.text, own), tool_calls=calls)


def doing(call: ToolCall) -> str:
    """For the card: the tool, and the start of its first argument."""
    first = next(iter(parsed(call).values()), "")
    text = " ".join(f"{call.name} {first if isinstance(first, str) else ''}"[:300].split())
    return text if len(text) <= DOING_LENGTH else text[: DOING_LENGTH - 1] + "…"


def exactly(arguments: Json) -> str:
    """For someone who must approve them, so no character may be invisible."""
    text = json.dumps(arguments, indent=2, ensure_ascii=False)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def _clipped(call: ToolCall, room: int) -> ToolCall:
    """Always valid JSON, since some servers parse the history's arguments again."""
    arguments = parsed(call)
    if arguments and len(call.arguments) <= room:
        return call
    short = {k: prompts.clip(v, room) if isinstance(v, str) else v for k, v in arguments.items()}
    return replace(call, arguments=json.dumps(short, ensure_ascii=False))


def parsed(call: ToolCall) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(call.arguments), dict):
            return arguments
    return {}
