"""Making a model's reply fit to store and to show."""

import re
from dataclasses import replace
from uuid import uuid4

from agents.model.calls import Message, ToolCall
from agents.model.errors import Unavailable

_THINKING = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)
# Group 1 is an escape to keep: a backslash's own, or a whole surrogate pair.
_ESCAPE = re.compile(
    r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\u0000|\\ud[89a-f][0-9a-f]{2}", re.I
)


def tidy(reply: Message, *, structured: bool) -> Message:
    thinking = _THINKING.match(reply.text)
    text = reply.text[thinking.end() :] if thinking else reply.text
    text = _storable_json(text) if structured else _storable(text)
    calls = tuple(
        ToolCall(
            _storable(call.id) or f"call_{uuid4().hex[:24]}",
            _storable(call.name),
            _storable_json(call.arguments) or "{}",
        )
        for call in reply.tool_calls
    )
    if not (calls or text.strip()):
        raise Unavailable("The model's reply was empty.")
    return replace(reply, text=text, tool_calls=calls)


def _storable(text: str) -> str:
    """Join surrogates that came in two chunks. No database takes a lone one, PostgreSQL no NUL."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "")


def _storable_json(text: str) -> str:
    """The same for what the text will hold once it is parsed."""
    return _ESCAPE.sub(lambda match: match[1] or "", _storable(text))
