"""An OpenAI server on loopback: chat, Responses and embeddings. `answer` decides what it says."""

import asyncio
import base64
import re
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from tests.standins.openai_wire import CHUNKS, chat, responses, sse
from tests.standins.server import Server

Json = dict[str, Any]
ERRORS = {
    "429": (429, "rate_limit_exceeded", "requests"),
    "500": (500, None, "server_error"),
    "quota": (429, "insufficient_quota", "insufficient_quota"),
    "overflow": (400, "context_length_exceeded", "invalid_request_error"),
}


@dataclass
class Reply:
    text: str = ""
    tools: list[tuple[str, Json]] = field(default_factory=list)
    seconds: float = 0.2
    tokens: int | None = None
    fault: str | None = None  # a key of ERRORS; or "cut", "reset" or "stall", halfway
    error: web.Response | None = None  # sent instead of a reply
    events: list[Any] | None = None  # streamed instead of the reply's own


@dataclass
class Call:
    body: Json
    text: str  # every string of the prompt, in order
    schema: str | None  # the name of the structured output that was asked for
    tools: list[str]
    outputs: list[str]  # the tool results in the prompt
    started: float
    label: str = ""  # set by `answer`
    peer: Any = None  # the address that it came from
    ended: float | None = None
    completed: bool = False
    tokens_in: int = 0
    tokens_out: int = 0


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def embed(text: str, size: int) -> list[float]:
    """A hashed bag of words: texts that share words are close, all others are near zero."""
    vector = [0.0] * size
    for word in set(re.findall(r"[^\W\d]{4,}\b", text.lower())) or {text}:
        vector[zlib.crc32(word.encode()) % size] = 1.0
    norm = vector.count(1.0) ** 0.5
    return [value and value / norm for value in vector]


class OpenAI(Server):
    def __init__(self, answer: Callable[[Call], Reply]) -> None:
        self.answer = answer
        self.calls: list[Call] = []
        self.embeddings = 0
        self.embedding_seconds = 0.0
        self.embeddings_down = False
        self.refuse_embedding: Callable[[list[str]], web.Response | None] = lambda texts: None

    def routes(self, router: web.UrlDispatcher) -> None:
        router.add_post("/v1/chat/completions", self._generate)
        router.add_post("/v1/responses", self._generate)
        router.add_post("/v1/embeddings", self._embed)
        router.add_get("/v1/models{name:.*}", self._models)

    async def _models(self, request: web.Request) -> web.Response:
        model = {"id": "gpt-4o", "object": "model", "created": 0, "owned_by": "test"}
        return web.json_response(
            model if request.match_info["name"] else {"object": "list", "data": [model]}
        )

    async def _embed(self, request: web.Request) -> web.Response:
        body = await request.json()
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        if self.embeddings_down:
            return self._error("500")
        if (refusal := self.refuse_embedding(texts)) is not None:
            return refusal
        if any(not text or len(text) > 32_768 for text in texts):  # 8,192 tokens, roughly
            return self._error("overflow")
        self.embeddings += 1
        await asyncio.sleep(self.embedding_seconds)
        vectors: list[Any] = [embed(text, body.get("dimensions") or 1536) for text in texts]
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
        tokens = sum(map(len, texts)) // 4
        return web.json_response(
            {
                "object": "list",
                "model": body.get("model"),
                "data": [
                    {"object": "embedding", "index": i, "embedding": v}
                    for i, v in enumerate(vectors)
                ],
                "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
            }
        )

    async def _generate(self, request: web.Request) -> web.StreamResponse:
        call = self._read(await request.json())
        call.peer = request.get_extra_info("peername")
        self.calls.append(call)
        try:
            reply = self.answer(call)
            if reply.fault in ERRORS:
                return self._error(reply.fault)
            if reply.error is not None:
                return reply.error
            cap = next((call.body[k] for k in call.body if re.fullmatch(r"max_\w*tokens", k)), None)
            call.tokens_in = len(call.text) // 4
            call.tokens_out = min(reply.tokens or len(reply.text) // 4 + 1, cap or 10**9)
            wire = chat if request.path.endswith("completions") else responses
            return await self._write(request, call, reply, *wire(call, reply))
        except ConnectionResetError:  # the call was cancelled
            return web.Response()
        finally:
            call.ended = time.monotonic()

    async def _write(
        self, request: web.Request, call: Call, reply: Reply, whole: Json, events: list[list[Any]]
    ) -> web.StreamResponse:
        if not call.body.get("stream"):
            await asyncio.sleep(reply.seconds)
            call.completed = not reply.fault
            return self._error("500") if reply.fault else web.json_response(whole)
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        events = events if reply.events is None else [[event] for event in reply.events]
        for number, batch in enumerate(events[: CHUNKS // 2] if reply.fault else events, 1):
            await asyncio.sleep(
                call.started + reply.seconds * number / len(events) - time.monotonic()
            )
            await stream.write("".join(map(sse, batch)).encode())
        if reply.fault == "reset":
            request.transport.abort()
        if reply.fault == "stall":
            await asyncio.Event().wait()
        call.completed = not reply.fault
        return stream

    @staticmethod
    def _read(body: Json) -> Call:
        items = body.get("messages") or body.get("input") or []
        wanted = (body.get("response_format") or {}).get("json_schema") or (
            body.get("text") or {}
        ).get("format")
        results = [
            i
            for i in items
            if isinstance(i, dict)
            and (i.get("role") == "tool" or i.get("type") == "function_call_output")
        ]
        return Call(
            body=body,
            text="\n".join(strings([body.get("instructions"), items])),
            schema=(wanted or {}).get("name"),
            tools=[tool.get("function", tool).get("name", "") for tool in body.get("tools") or []],
            outputs=["".join(strings(i.get("content", i.get("output")))) for i in results],
            started=time.monotonic(),
        )

    @staticmethod
    def _error(fault: str) -> web.Response:
        status, code, kind = ERRORS[fault]
        error = {
            "message": f"Request failed: {code or kind}",
            "type": kind,
            "code": code,
            "param": None,
        }
        return web.json_response({"error": error}, status=status, headers={"Retry-After": "1"})
