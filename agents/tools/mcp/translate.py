"""A server's tools and results, in the form that a model accepts."""

import hashlib
import json
import re

from mcp import types

from agents.model.calls import ToolSpec
from agents.tools.tool import Output, ToolError

MAX_TEXT = 20_000
MAX_DESCRIPTION = 2000
MAX_IMAGES = 4
MAX_IMAGE = 5 * 2**20  # as base64
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# OpenAI refuses the whole request if one tool has any of these at the top of its schema.
_NOT_AT_TOP = ("allOf", "anyOf", "enum", "not", "oneOf")


def tool_name(server: str, tool: str) -> str:
    """Depends on no other tool, so that an approved call means the same after a restart."""
    name = f"{server}__{tool}"
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) and name.index("__") == len(server):
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    stem = "__".join(re.sub(r"[^A-Za-z0-9-]+", "_", part) for part in (server[:20], tool))
    return f"{stem[:55]}_{digest}"


def spec_of(server: str, tool: types.Tool) -> ToolSpec:
    schema = {key: value for key, value in tool.input_schema.items() if key not in _NOT_AT_TOP}
    return ToolSpec(
        tool_name(server, tool.name),
        (tool.description or tool.title or tool.name)[:MAX_DESCRIPTION],
        {"properties": {}, **schema, "type": "object"},
    )


def output_of(result: types.CallToolResult) -> Output:
    texts: list[str] = []
    images: list[str] = []
    for part in result.content:
        if isinstance(part, types.ImageContent) and _fits(part) and len(images) < MAX_IMAGES:
            images.append(f"data:{part.mime_type};base64,{part.data}")
        else:
            texts.append(_text(part))
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(texts)
    if len(text) > MAX_TEXT:
        text = f"{text[:MAX_TEXT]}\n[{len(text) - MAX_TEXT} more characters were left out.]"
    if result.is_error:
        raise ToolError(f"The call was made, and the server reported an error: {text}")
    return Output(text or "The call was made, and returned no text.", images=tuple(images))


def _fits(image: types.ImageContent) -> bool:
    return image.mime_type in _IMAGE_TYPES and len(image.data) <= MAX_IMAGE


def _text(part: types.ContentBlock) -> str:
    match part:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{part.name}: {part.uri}"
        case _:
            return f"[One {part.type} part was left out: its format, size or number does not fit.]"
