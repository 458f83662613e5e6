"""The Responses API, the only one on which OpenAI's models both reason and call tools."""

import re
from collections.abc import Iterator, Set
from urllib.parse import quote

from agents.model.calls import Json, Message, Request, ToolCall, Usage
from agents.model.errors import CutOff, Declined
from agents.model.failures import explain
from agents.model.streaming import Exchange

LEAST_ALLOWANCE = 16  # the API rejects less


class Responses(Exchange):
    path = "/responses"

    def __init__(self, request: Request, allowance: int, usage: Usage) -> None:
        super().__init__(request, allowance, usage)
        self._response: Json | None = None
        if allowance < LEAST_ALLOWANCE:
            usage.refused = True
            raise CutOff("The length limit leaves no room for a reply.")

    def body(self, unsupported: Set[str]) -> Json:
        body: Json = {
            "input": [item for message in self.request.messages for item in _items(message)],
            "max_output_tokens": self.allowance,
            "store": False,
        }
        tools: list[Json] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,  # or optional parameters would become required
            }
            for tool in self.request.tools
        ]
        if tools and "include" not in unsupported:
            body["include"] = ["reasoning.encrypted_content"]
        if self.request.searches and "web_search" not in unsupported:
            tools.append({"type": "web_search"})
            body["max_tool_calls"] = self.request.searches
        if tools:
            body["tools"] = tools
        if schema := self.request.schema:
            wanted = {"name": schema.name, "schema": schema.definition, "strict": True}
            body["text"] = {"format": {"type": "json_schema", **wanted}}
        return body

    def read(self, event: Json) -> bool:
        match event.get("type", ""):
            case kind if kind.endswith(".delta"):
                self.count(event["delta"])
                return "reasoning" not in kind
            case "response.output_item.added" if event["item"]["type"] == "web_search_call":
                self.usage.searches += 1
            case "response.completed" | "response.incomplete" | "response.failed":
                self._response = event["response"]
                if counts := event["response"].get("usage"):
                    self.usage.tokens_in = counts["input_tokens"]
                    self.usage.tokens_out = counts["output_tokens"]
                    details = counts.get("input_tokens_details") or {}
                    self.usage.tokens_cached = details.get("cached_tokens") or 0
                return True
            case "error":
                raise explain(event)
        return False

    def reply(self) -> Message | None:
        if self._response is None:
            return None
        if self._response["status"] == "failed":
            raise explain(self._response.get("error"))
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        output: list[Json] = self._response["output"]
        messages = [item for item in output if item["type"] == "message"]
        # Commentary is what a model says on the way: "Let me look that up."
        answers = [item for item in messages if item.get("phase") != "commentary"] or messages
        parts = [part for item in answers for part in item["content"]]
        if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
            raise Declined("The model declined this request.")
        if reason == "max_output_tokens":
            raise CutOff("The model's reply reached its length limit.")
        if self._response["status"] != "completed":
            return None
        texts = [part["text"] for part in parts[-1:]] if self.request.schema else map(_cited, parts)
        calls = tuple(
            ToolCall(item["call_id"], item["name"], item["arguments"])
            for item in output
            if item["type"] == "function_call"
        )
        reasoning = tuple(
            {key: item[key] for key in ("type", "id", "summary", "encrypted_content")}
            for item in output
            if calls and item["type"] == "reasoning" and item.get("encrypted_content")
        )
        cited = tuple(note["url"] for part in parts for note in _citations(part))
        return Message("assistant", "\n\n".join(texts), calls, reasoning=reasoning, citations=cited)


def _citations(part: Json) -> list[Json]:
    return [note for note in part.get("annotations") or () if note["type"] == "url_citation"]


def _cited(part: Json) -> str:
    """The text, followed by a link to each source that it cites but does not link to."""
    text: str = part["text"]
    links = {
        note["url"]: _link(note.get("title") or note["url"], note["url"])
        for note in _citations(part)
        if f"]({note['url']})" not in text
    }
    return "\n\n".join([text, "\n".join(links.values())]) if links else text


def _link(title: str, url: str) -> str:
    label = re.sub(r"[][\\`<>*_]", r"\\\g<0>", " ".join(title.split()))
    return f"- [{label}]({quote(url, safe=':/?#@!$&*+,;=%~', errors='replace')})"


def _items(message: Message) -> Iterator[Json]:
    content: str | list[Json] = message.text
    if message.images:
        content = [
            {"type": "input_text", "text": message.text},
            *(
                {"type": "input_image", "image_url": url, "detail": "auto"}
                for url in message.images
            ),
        ]
    yield from (item for item in message.reasoning if item.get("type") == "reasoning")
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": content}
    elif content or not message.tool_calls:
        yield {"role": message.role, "content": content}
    for call in message.tool_calls:
        yield {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }
