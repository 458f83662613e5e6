"""What Slack refuses: sizes, rates and scopes."""

import math
import time
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

# Calls a minute. chat.postMessage also has its own bucket for each channel.
PER_MINUTE = {
    "chat.postMessage": 300,
    "chat.update": 50,
    "chat.postEphemeral": 100,
    "reactions.add": 50,
    "reactions.remove": 20,
    "users.info": 100,
    "views.publish": 100,
    "conversations.history": 50,
    "conversations.replies": 50,
    "conversations.info": 50,
    "users.conversations": 50,
    "files.getUploadURLExternal": 100,
}
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "chat.delete": "chat:write",
    "chat.postEphemeral": "chat:write",
    "reactions.add": "reactions:write",
    "reactions.remove": "reactions:write",
    "users.info": "users:read",
    "conversations.history": "{kind}:history",
    "conversations.replies": "{kind}:history",
    "conversations.info": "{kind}:read",
    "users.conversations": "channels:read",
    "conversations.list": "channels:read",
    "files.info": "files:read",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
}


class Refusal(Exception):
    """An `ok: false` answer; the argument is Slack's error code."""


class Bucket:
    def __init__(self, burst: float, per_second: float) -> None:
        self.burst, self.per_second = burst, per_second
        self.tokens, self.at = burst, time.monotonic()

    def wait(self) -> int:
        """Take a token and return 0, or return the Retry-After in seconds."""
        now = time.monotonic()
        self.tokens = min(self.burst, self.tokens + (now - self.at) * self.per_second)
        self.at = now
        if self.tokens < 1:
            return math.ceil((1 - self.tokens) / self.per_second)
        self.tokens -= 1
        return 0


def nodes(value: Any) -> Iterator[Json]:
    """Every object nested in a Block Kit value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from nodes(item)


def block_text(blocks: Any) -> str:
    found = (node.get(key) for node in nodes(blocks) for key in ("text", "title", "url"))
    return "\n".join(text for text in found if isinstance(text, str))


def shown(message: Json) -> str:
    """What a reader sees: with blocks, `text` is only the notification."""
    return block_text(message["blocks"]) if message.get("blocks") else message.get("text", "")


def check_message(args: Json, *, update: bool) -> None:
    text, blocks = args.get("text") or "", args.get("blocks") or []
    if args.get("markdown_text") and (text or blocks):
        raise Refusal("markdown_text_conflict")
    if not (text or blocks or args.get("markdown_text")):
        raise Refusal("no_text")
    if len(args.get("markdown_text") or "") > 12_000 or (update and len(text) > 4_000):
        raise Refusal("msg_too_long")
    if len(block_text(blocks)) > 13_000:
        raise Refusal("msg_blocks_too_long")
    markdown = [block["text"] for block in blocks if block.get("type") == "markdown"]
    # Slack turns each heading and rule in a markdown block into a block of its own.
    expanded = sum(line.startswith(("#", "---")) for t in markdown for line in t.splitlines())
    if len(blocks) + expanded > 50 or sum(map(len, markdown)) > 12_000:
        raise Refusal("invalid_blocks")
    if any(_oversized(node) for node in nodes(blocks)):
        raise Refusal("invalid_blocks")


def _oversized(node: Json) -> bool:
    inner = node["text"].get("text", "") if isinstance(node.get("text"), dict) else ""
    match node.get("type"):
        case "mrkdwn" | "plain_text":
            return not 0 < len(node.get("text", "")) <= 3_000
        case "header":
            return len(inner) > 150
        case "button":
            return len(inner) > 75 or len(node.get("value", "")) > 2_000
        case "context":
            return not 0 < len(node.get("elements", [])) <= 10
        case "actions":
            return not 0 < len(node.get("elements", [])) <= 25
        case "table":
            return len(node["rows"]) > 100 or any(len(row) > 20 for row in node["rows"])
        case "plan":
            return len(node.get("tasks", [])) > 50
    return False
