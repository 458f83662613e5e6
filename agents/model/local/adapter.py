"""The `Model` that runs on this machine."""

import asyncio
import json
import re
import sys
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Self

from agents.model.calls import Message, Request, Usage
from agents.model.errors import CutOff
from agents.model.local import chat, lessons, planning, recipes, skills, writing
from agents.model.local.brief import Brief, read_brief
from agents.model.local.process import ModelProcess
from agents.model.local.prompt import Generate, LocalModelError, Prompt
from agents.model.local.repetition import is_looping

DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
UNFINISHED = "(Cut short: the local model did not come to an end.)"
CONTROL_TOKEN = re.compile(r"<\|(\w+)\|>")


class LocalModel:
    def __init__(self, name: str, process: ModelProcess) -> None:
        self._name = name
        self._process = process
        self._turn = asyncio.Lock()

    @classmethod
    async def load(cls, model_id: str = DEFAULT_LOCAL_MODEL) -> Self:
        """Load a Hugging Face model, downloading it the first time, or one in a folder."""
        if not all(find_spec(package) for package in ("mistralrs", "huggingface_hub")):
            raise LocalModelError(
                "The local model is not installed. Run pip install '.[local]' in the clone."
            )
        # -P keeps a stray `agents` or `json.py` in the working folder off the import path.
        command = (sys.executable, "-P", "-m", "agents.model.local.worker", model_id)
        return cls(model_id, await ModelProcess.start(command))

    @property
    def name(self) -> str:
        return self._name

    async def complete(self, request: Request, allowance: int, usage: Usage) -> Message:
        generate = partial(self._generate, allowance=allowance, usage=usage)
        usage.tokens_in = usage.tokens_out = 0  # a reply may take no generation at all
        brief = read_brief(request)
        if brief and request.schema and request.schema.name == "plan_update":
            # The planner does not queue: a steer must be heard before the tasks that it drops.
            update = await planning.plan(brief, generate)
            return Message("assistant", json.dumps(update, ensure_ascii=False))
        if brief and request.schema and request.schema.name == "skills":
            return Message("assistant", json.dumps(skills.draw(request, brief)))
        # A CPU gains little from batching, and in turn the first result comes sooner.
        async with self._turn:
            if brief and not request.schema:
                return await _work(request, brief, generate)
            return await chat.reply(request, generate)

    async def close(self) -> None:
        await self._process.close()

    async def _generate(self, prompt: Prompt, allowance: int, usage: Usage) -> str:
        turns = tuple((role, CONTROL_TOKEN.sub(r"<\1>", text)) for role, text in prompt.turns)
        prompt = replace(prompt, turns=turns)
        for attempt in (prompt, replace(prompt, temperature=0.6, penalty=1.15)):
            limit = min(attempt.limit, allowance - (usage.tokens_out or 0))
            if limit <= 0:
                raise CutOff("The local model's reply reached its output allowance.")
            text = ""
            stream = self._process.stream(replace(attempt, limit=limit), usage)
            try:
                async with aclosing(stream):
                    async for token in stream:
                        text += token
                        if is_looping(text):
                            break
                    else:
                        return text
            except CutOff:
                if not prompt.prose or limit < prompt.limit:
                    raise
                break
        if prompt.prose:
            return f"{text} …\n\n{UNFINISHED}"
        raise CutOff("The local model kept repeating itself.")


async def _work(request: Request, brief: Brief, generate: Generate) -> Message:
    first = next(n for n, message in enumerate(request.messages) if message.role == "user")
    *opening, ask = writing.task_messages(brief)
    later = request.messages[first + 1 :]
    if step := await recipes.follow(brief, later, generate):
        return step
    tools = request.tools
    # Shown tools, a small model calls one whatever the task.
    if tools and not any(message.tool_calls for message in later):
        need = await lessons.NEED.ask(generate, f"{brief.objective}\n{ask.text}")
        tools = tools if need == "tool" else ()
    messages = (*opening, replace(ask, images=request.messages[first].images), *later)
    if tools or later:
        return await chat.reply(Request(messages, tools), generate)
    text = await generate(Prompt(chat.flatten(messages), writing.LONGEST, prose=True))
    return Message("assistant", text.strip())
