"""Conversations and tool calls in plain text, which any model's chat template carries."""

import json
import re
from uuid import uuid4

from agents.model.calls import Json, Message, Request, ToolCall, ToolSpec
from agents.model.local.prompt import Generate, Prompt, Turn

CALL = "<tool_call>"
UNSEEN = "[An image is attached here. You cannot see images: say so if it matters.]"
TOOLS = """You have access to the following tools:
<tools>{tools}</tools>

If the task needs a tool, reply with one call in this format, and no other text:
<tool_call>[{{"name": "tool_name", "arguments": {{"argument": "value"}}}}]</tool_call>
If it needs none, write the result yourself."""
STATE_RESULT = "Now state the result of the task in plain words, without a tool call."


async def reply(request: Request, generate: Generate) -> Message:
    turns = flatten(request.messages, request.tools)
    if request.schema:
        schema = json.dumps(request.schema.definition)
        return Message("assistant", await generate(Prompt(turns, schema=schema)))
    text = await generate(Prompt(turns))
    if CALL not in text:
        return Message("assistant", text.strip())
    call = read_call(text, request.tools)
    if call is None and request.tools:
        call = read_call(await generate(Prompt(turns, schema=_any_call(request))), request.tools)
    if call and not _repeats(call, request.messages):
        return Message("assistant", tool_calls=(call,))
    # A small model that has what it needs tends to call the tool again instead of saying so.
    turns = flatten((*request.messages, Message("user", STATE_RESULT)), request.tools)
    return Message("assistant", (await generate(Prompt(turns, regex=r"[^<\[{\s](?s:.*)"))).strip())


def flatten(messages: tuple[Message, ...], tools: tuple[ToolSpec, ...] = ()) -> tuple[Turn, ...]:
    """One system turn, then turns that alternate, as the strictest templates demand."""
    system = [message.text for message in messages if message.role == "system"]
    if tools:
        listed = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in tools
        ]
        system.append(TOOLS.format(tools=json.dumps(listed, ensure_ascii=False)))
    turns: list[Turn] = [("system", "\n\n".join(system))] if system else []
    for message in messages:
        if message.role != "system":
            role, text = _turn(message)
            if turns and turns[-1][0] == role:
                text = f"{turns.pop()[1]}\n\n{text}"
            turns.append((role, text))
    return tuple(turns)


def read_call(text: str, tools: tuple[ToolSpec, ...]) -> ToolCall | None:
    """The first call in `text`, if it names a real tool and has the arguments that it needs."""
    body = re.sub(r"^[\s\[]*", "", text.split(CALL, 1)[-1])
    try:
        call, _ = json.JSONDecoder(strict=False).raw_decode(body)
    except ValueError:
        return None
    match call:
        case {"name": str(name), "arguments": dict(arguments)}:
            for tool in tools:
                if tool.name == name and set(tool.parameters.get("required", ())) <= set(arguments):
                    return call_of(name, arguments)
    return None


def call_of(name: str, arguments: Json) -> ToolCall:
    return ToolCall(f"call_{uuid4().hex[:12]}", name, json.dumps(arguments))


def _turn(message: Message) -> Turn:
    text = "\n".join([message.text, *[UNSEEN] * len(message.images)])
    if message.role == "tool":
        return "user", f"The tool returned:\n{text}"
    if message.tool_calls:
        calls = (f'{{"name": "{c.name}", "arguments": {c.arguments}}}' for c in message.tool_calls)
        text += f"{CALL}[{', '.join(calls)}]</tool_call>"
    return message.role, text


def _repeats(call: ToolCall, messages: tuple[Message, ...]) -> bool:
    last = next((m.tool_calls for m in reversed(messages) if m.tool_calls), ())
    return any((call.name, call.arguments) == (made.name, made.arguments) for made in last)


def _any_call(request: Request) -> str:
    def one(tool: ToolSpec) -> Json:
        return {
            "type": "object",
            "properties": {"name": {"const": tool.name}, "arguments": tool.parameters},
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }

    return json.dumps({"anyOf": [one(tool) for tool in request.tools]})
