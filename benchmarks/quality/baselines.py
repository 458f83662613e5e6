"""The arms without tools: one plain prompt, and BabyAGI's serial loop."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from agents.model import errors, server
from agents.model.budget import ALLOWANCE
from agents.model.calls import Message, Model, Request, Schema, Usage
from agents.model.local import LocalModel
from benchmarks.quality.objective import Arm, Attempt, Objective
from bot.settings import Settings

ITERATIONS = 2
FIRST_TASK = "Make a first attempt at the objective."
_LIST = {"type": "array", "items": {"type": "string", "maxLength": 100}, "maxItems": 3}
TASKS = Schema(
    "tasks",
    {
        "type": "object",
        "properties": {"tasks": _LIST},
        "required": ["tasks"],
        "additionalProperties": False,
    },
)

Ask = Callable[[str, Schema | None], Awaitable[str]]
Method = Callable[[str, Ask], Awaitable[str]]


async def plain(objective: str, ask: Ask) -> str:
    return await ask(objective, None)


async def babyagi(objective: str, ask: Ask) -> str:
    """Execute, create, prioritize. The original never ends, so a last call asks for the answer."""
    tasks, known = [FIRST_TASK], f"Objective:\n{objective}\n\n"
    for left in reversed(range(ITERATIONS)):
        task, *tasks = tasks
        result = await ask(f"{known}Do this one task, briefly: {task}", None)
        known += f"Completed task: {task}\nResult: {result}\n\n"
        if not left:
            break
        create = (
            f"{known}Waiting tasks: {json.dumps(tasks)}\nList up to three short new tasks that the "
            "objective still needs, or none if it is met. Reply in JSON."
        )
        tasks += _tasks(await ask(create, TASKS))
        if not tasks:
            break
        prioritize = (
            f"{known}Waiting tasks: {json.dumps(tasks)}\nList the three that matter most to the "
            "objective, in the order in which to do them. Reply in JSON."
        )
        tasks = _tasks(await ask(prioritize, TASKS)) or tasks
    return await ask(f"{known}Now give the final answer to the objective, in full.", None)


def as_text(objective: Objective) -> str:
    """All that Taskthread is told, but at once, and with nothing to look up."""
    parts = [f"Earlier message: {text}" for text in objective.earlier]
    parts += [f"Attached file {name}:\n```\n{text}```" for name, text in objective.files.items()]
    parts += [objective.text, objective.steer]
    return "\n\n".join(filter(None, parts))


@asynccontextmanager
async def open_arm(method: Method, settings: Settings, seconds: float) -> AsyncIterator[Arm]:
    model: Model
    async with AsyncExitStack() as stack:
        if settings.uses_local_model:
            model = await LocalModel.load(settings.local_model)
        else:
            client = server.connect(settings.openai_key or "none", settings.openai_url)
            stack.push_async_callback(client.close)
            model = server.open_model(client, settings.model)
        stack.push_async_callback(model.close)
        yield partial(_attempt, method, model, seconds)


async def _attempt(method: Method, model: Model, seconds: float, objective: Objective) -> Attempt:
    attempt, began = Attempt(), time.monotonic()
    try:
        async with asyncio.timeout(seconds):
            attempt.answer = await method(as_text(objective), partial(_ask, model, attempt))
    except TimeoutError:
        attempt.timed_out = True
    attempt.seconds = time.monotonic() - began
    return attempt


async def _ask(model: Model, attempt: Attempt, prompt: str, schema: Schema | None) -> str:
    usage, request = Usage(), Request((Message("user", prompt),), schema=schema)
    try:
        text = (await model.complete(request, ALLOWANCE, usage)).text
    except (errors.CutOff, errors.Overflow, errors.Declined):  # others are not the arm's fault
        text = ""
    finally:
        attempt.calls += 1
        attempt.tokens_in += usage.tokens_in or 0
        attempt.tokens_out += usage.tokens_out or 0
    attempt.transcript.append(text)
    return text


def _tasks(reply: str) -> list[str]:
    try:
        return [str(task) for task in json.loads(reply)["tasks"]]
    except (ValueError, LookupError, TypeError):
        return []
