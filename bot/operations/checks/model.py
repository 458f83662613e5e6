"""The two things that a run needs of its model."""

import asyncio
from importlib.util import find_spec

from pydantic import ValidationError

from agents import creation, structured
from agents.model import errors, server
from agents.model.budget import SHARED_ALLOWANCE
from agents.model.calls import Message, Request, ToolSpec, Usage
from agents.plan import PlanUpdate
from bot.operations.checks.finding import Check, Finding
from bot.settings import LOCAL, Settings, SetupError

SECONDS = 90  # a server on this machine may have to load its model first
_FIX = "Try again, or check OPENAI_BASE_URL and TASKTHREAD_MODEL."
_PLAN = Request(
    (Message("user", 'This is a test. Reply in JSON, with no tasks and "ready" as the answer.'),),
    schema=creation.SCHEMA,
)
_WEATHER = ToolSpec(
    "get_weather",
    "Gives the weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
_CALL = Request((Message("user", "Call get_weather for Lisbon."),), (_WEATHER,))


def checks(settings: Settings) -> list[Check]:
    if settings.uses_local_model:
        return [Check("Model", _local(settings), _FIX)]
    return [
        Check("Structured output", _structured(settings), _FIX, SECONDS),
        Check("Tool call", _tool_call(settings), _FIX, SECONDS),
    ]


async def _local(settings: Settings) -> Finding:
    if settings.model != LOCAL:
        raise SetupError(
            "OPENAI_API_KEY is not set. Run `taskthread setup`, which also takes a compatible "
            "server or the local model."
        )
    if not find_spec("mistralrs"):
        raise SetupError(
            "The local model is not installed. Run: pip install 'taskthread-slack[local]'"
        )
    return Finding(
        "note", f"{settings.local_model} is too large to load here. `taskthread try` tests it."
    )


async def _structured(settings: Settings) -> Finding:
    try:
        structured.parse(PlanUpdate, (await _ask(settings, _PLAN)).text)
    except ValidationError:
        raise SetupError(
            f"{settings.model} did not keep to the schema. Set TASKTHREAD_MODEL to a model that "
            "supports structured outputs."
        ) from None
    return Finding("ok", f"{settings.model} wrote a plan")


async def _tool_call(settings: Settings) -> Finding:
    if not any(call.name == _WEATHER.name for call in (await _ask(settings, _CALL)).tool_calls):
        raise SetupError(
            f"{settings.model} called no tool when asked to. Turn on the server's tool calling, "
            "or set TASKTHREAD_MODEL to a model that has it."
        )
    return Finding("ok", f"{settings.model} called a tool")


async def _ask(settings: Settings, request: Request) -> Message:
    async with server.connect(settings.openai_key or "", settings.openai_url) as client:
        model = server.open_model(client, settings.model)
        try:
            return await model.complete(request, SHARED_ALLOWANCE, Usage())
        except errors.Unavailable:  # a run would not fail on one such fault either
            await asyncio.sleep(1)
            return await model.complete(request, SHARED_ALLOWANCE, Usage())
