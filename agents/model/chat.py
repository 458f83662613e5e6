"""Chat Completions, which compatible servers speak: Ollama, vLLM, llama.cpp, OpenRouter."""

import json
from collections.abc import Iterator, Sequence, Set
from itertools import groupby

from agents.model.calls import Json, Message, Request, ToolCall, Usage
from agents.model.errors import CutOff, Declined
from agents.model.streaming import Exchange


class ChatCompletions(Exchange):
    path = "/chat/completions"

    def __init__(self, request: Request, allowance: int, usage: Usage) -> None:
        super().__init__(request, allowance, usage)
        self._text: list[str] = []
        self._calls: list[Json] = []
        self._reasoning: dict[tuple[str, int], Json] = {}
        self._chunks = 0
        self._finish: str | None = None
        self._refusal = False

    def body(self, unsupported: Set[str]) -> Json:
        # Ollama silently ignores the newer name. A proxy for OpenAI rejects the older, and says so.
        limit = "max_completion_tokens" if "max_tokens" in unsupported else "max_tokens"
        body: Json = {"messages": list(_messages(self.request.messages)), limit: self.allowance}
        if "stream_options" not in unsupported:
            body["stream_options"] = {"include_usage": True}
        if self.request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    },
                }
                for tool in self.request.tools
            ]
        if schema := self.request.schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": schema.name, "schema": schema.definition, "strict": True},
            }
        return body

    def read(self, event: Json) -> bool:
        if counts := event.get("usage"):
            self.usage.tokens_in = counts.get("prompt_tokens") or None  # 0 means not counted
            self.usage.tokens_out = counts.get("completion_tokens") or None
            details = counts.get("prompt_tokens_details") or {}
            self.usage.tokens_cached = details.get("cached_tokens") or 0
        if not event.get("choices"):
            return self._finish is not None
        choice = event["choices"][0]
        self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        if text := delta.get("content") or "":
            self._text.append(text)
        self._refusal |= bool(delta.get("refusal"))
        self.count(text + (delta.get("reasoning_content") or delta.get("reasoning") or ""))
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)
        for piece in delta.get("reasoning_details") or ():
            self._read_reasoning(piece)
        self._chunks += 1
        # Some servers ignore the allowance. Either count alone could overstate the tokens.
        if min(self._chunks, self.usage.received // 4) > self.allowance:
            raise CutOff("The model's reply ran past its length limit.")
        # Ollama is silent for as long as it takes to write a tool call.
        return self._finish is not None or (bool(text) and not self.request.tools)

    def reply(self) -> Message | None:
        if self._refusal or self._finish == "content_filter":
            raise Declined("The model declined this request.")
        if self._finish == "length":
            raise CutOff("The model's reply reached its length limit.")
        if self._finish in (None, "error", "abort"):
            return None
        calls = tuple(ToolCall(c["id"], c["name"], "".join(c["arguments"])) for c in self._calls)
        reasoning = tuple(self._reasoning.values()) if calls else ()
        return Message("assistant", "".join(self._text), calls, reasoning=reasoning)

    def _read_call(self, piece: Json) -> None:
        """Some servers give every call the same index, and then only a new id tells them apart."""
        index, call_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        call = next((call for call in reversed(self._calls) if call["index"] == index), None)
        if call is None or (function.get("name") and call_id and call_id != call["id"]):
            call = {"index": index, "id": call_id or "", "name": "", "arguments": []}
            self._calls.append(call)
        call["name"] = function.get("name") or call["name"]
        call["arguments"].append(function.get("arguments") or "")
        self.count(call["arguments"][-1])

    def _read_reasoning(self, piece: Json) -> None:
        """OpenRouter's signed reasoning, without which some models refuse a tool's result."""
        item = self._reasoning.setdefault((piece["type"], piece.get("index", 0)), {})
        for key, value in piece.items():
            if value is not None:
                item[key] = item.get(key, "") + value if key in ("text", "summary") else value


def _messages(messages: Sequence[Message]) -> Iterator[Json]:
    for role, group in groupby(messages, lambda message: message.role):
        same = list(group)
        yield from map(_message, same)
        # A tool message cannot carry an image, and nothing may come between one step's results.
        if role == "tool" and (images := tuple(url for m in same for url in m.images)):
            yield _message(Message("user", "The images that those tools returned:", images=images))


def _message(message: Message) -> Json:
    wire: Json = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    elif message.images:
        wire["content"] = [
            {"type": "text", "text": message.text},
            *({"type": "image_url", "image_url": {"url": url}} for url in message.images),
        ]
    if message.tool_calls:
        wire["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": _valid(c)}}
            for c in message.tool_calls
        ]
    if details := [item for item in message.reasoning if item.get("type") != "reasoning"]:
        wire["reasoning_details"] = details
    return wire


def _valid(call: ToolCall) -> str:
    """Servers parse past calls for their chat template, and fail the request on a malformed one."""
    try:
        return call.arguments if isinstance(json.loads(call.arguments), dict) else "{}"
    except (ValueError, RecursionError):
        return "{}"
