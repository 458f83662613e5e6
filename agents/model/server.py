"""Connecting to OpenAI, or to a server that speaks its API."""

from typing import cast

import anyio
import httpx2
from openai import AsyncOpenAI, DefaultAioHttpClient, omit

from agents.model.calls import Model
from agents.model.chat import ChatCompletions
from agents.model.responses import Responses
from agents.model.streaming import ServerModel

OPENAI_URL = "https://api.openai.com/v1"
# Headers that describe this machine. No server needs them, and each is copied many times a call.
_TELEMETRY = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")


def connect(api_key: str, base_url: str | None, *, silence: float = 600) -> AsyncOpenAI:
    """`silence` is how many seconds a model may think, or queue, without sending a byte."""
    anyio.get_available_backends()  # imports what the SDK would otherwise load in the first call
    return AsyncOpenAI(
        api_key=api_key or "none",  # local servers need no key, but the SDK does
        base_url=base_url or OPENAI_URL,
        max_retries=0,
        default_headers={f"X-Stainless-{name}": cast(str, omit) for name in _TELEMETRY},
        timeout=httpx2.Timeout(silence, connect=20, pool=None),
        # To aiohttp 0 is no limit, while None is 100.
        http_client=DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=30)
        ),
    )


def is_openai(client: AsyncOpenAI) -> bool:
    return f".{client.base_url.host}".endswith(".api.openai.com")  # eu.api.openai.com too


def open_model(client: AsyncOpenAI, name: str) -> Model:
    return ServerModel(client, name, Responses if is_openai(client) else ChatCompletions)
