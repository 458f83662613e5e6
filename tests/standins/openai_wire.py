"""A reply in the words of each of OpenAI's two APIs: whole, and as a stream's events."""

import json
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tests.standins.openai import Call, Reply

Json = dict[str, Any]
CHUNKS = 10


def sse(event: Any) -> str:
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


def _pieces(text: str) -> list[str]:
    return [text[len(text) * i // CHUNKS : len(text) * (i + 1) // CHUNKS] for i in range(CHUNKS)]


def chat(call: "Call", reply: "Reply") -> tuple[Json, list[list[Any]]]:
    head = {
        "id": f"chatcmpl-{id(call)}",
        "created": int(time.time()),
        "model": call.body.get("model"),
    }
    usage = {
        "prompt_tokens": call.tokens_in,
        "completion_tokens": call.tokens_out,
        "total_tokens": call.tokens_in + call.tokens_out,
    }
    tools = [
        {
            "index": i,
            "id": f"call_{id(call)}_{i}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(args)},
        }
        for i, (name, args) in enumerate(reply.tools)
    ]
    finish = "tool_calls" if tools else "stop"

    def chunk(delta: Json, finish: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    events: list[list[Any]] = [[chunk({"content": piece})] for piece in _pieces(reply.text)]
    events[0].insert(0, chunk({"role": "assistant"}))
    events[-1] += [chunk({"tool_calls": [tool]}) for tool in tools] + [chunk({}, finish)]
    if (call.body.get("stream_options") or {}).get("include_usage"):
        events[-1].append({**chunk({}), "choices": [], "usage": usage})
    events[-1].append("[DONE]")
    message = {
        "role": "assistant",
        "content": reply.text or None,
        **({"tool_calls": tools} if tools else {}),
    }
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events


def responses(call: "Call", reply: "Reply") -> tuple[Json, list[list[Any]]]:
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {
        "type": "message",
        "id": f"msg_{id(call)}",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    tools = [
        {
            "type": "function_call",
            "id": f"fc_{id(call)}_{i}",
            "call_id": f"call_{id(call)}_{i}",
            "name": name,
            "arguments": json.dumps(args),
            "status": "completed",
        }
        for i, (name, args) in enumerate(reply.tools)
    ]
    whole = {
        "id": f"resp_{id(call)}",
        "object": "response",
        "created_at": int(time.time()),
        "model": call.body.get("model"),
        "status": "completed",
        "output": tools or [message],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": call.tokens_in,
            "output_tokens": call.tokens_out,
            "total_tokens": call.tokens_in + call.tokens_out,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }

    def event(kind: str, index: int = 0, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "output_index": index, **fields}

    events: list[list[Any]] = [[] for _ in range(CHUNKS)]
    events[0].append(
        event("created", response={**whole, "status": "in_progress", "output": [], "usage": None})
    )
    for i, tool in enumerate(tools):
        events[-1] += [
            event("output_item.added", i, item={**tool, "arguments": ""}),
            event("function_call_arguments.delta", i, item_id=tool["id"], delta=tool["arguments"]),
            event("output_item.done", i, item=tool),
        ]
    if not tools:
        at = {"item_id": message["id"], "content_index": 0, "logprobs": []}
        events[0] += [
            event("output_item.added", item={**message, "content": []}),
            event("content_part.added", part={**part, "text": ""}, **at),
        ]
        for batch, piece in zip(events, _pieces(reply.text), strict=True):
            batch.append(event("output_text.delta", delta=piece, **at))
        events[-1] += [
            event("output_text.done", text=reply.text, **at),
            event("output_item.done", item=message),
        ]
    events[-1].append(event("completed", response=whole))
    for number, item in enumerate(item for batch in events for item in batch):
        item["sequence_number"] = number
    return whole, events
