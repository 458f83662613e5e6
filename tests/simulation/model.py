"""A model that plans at whim and fails in every way. Each text that it writes is unique."""

import asyncio
import json
import re
from types import SimpleNamespace

from agents.model import errors
from agents.model.budget import size
from agents.model.calls import Message, ToolCall, ToolSpec
from agents.tools.tool import Approval, Output, Tool
from agents.tools.toolbox import Toolbox

FAULTS = (
    lambda: errors.Unavailable("The model server failed."),
    lambda: errors.RateLimited("Too many requests.", 2),
    lambda: errors.RateLimited("Too many requests.", 40),
    lambda: errors.NeedsOperator("No credit."),
    lambda: errors.Overflow("Too long."),
    lambda: errors.CutOff("Cut off."),
    lambda: errors.Declined("Refused."),
)


def toolbox(process):
    """`look` is harmless. `send` needs approval, and must never be made twice."""
    world = process.world

    async def look(arguments, scene):
        await asyncio.sleep(0.5)
        return Output(f"seen {arguments['id']}")

    async def send(arguments, scene):
        if process.alive:
            world.promise.sent(arguments["id"])
        return await look(arguments, scene)

    async def no_files(run_id):
        return []

    tools = (
        Tool(ToolSpec("look", "Looks.", {}), look),
        Tool(ToolSpec("send", "Sends.", {}), send, lambda *_: Approval("It acts."), True),
    )
    return Toolbox(SimpleNamespace(listing=no_files), None, None, tools, lambda channel: ())


class Recall:
    def __init__(self, process):
        self._world = process.world

    async def recall(self, channel, queries, exclude_run):
        await asyncio.sleep(self._world.rng.choice((0, 0, 1.5)))
        return [() for _ in queries]


class Model:
    name = "model"

    def __init__(self, process):
        self._process, self._world, self._rng = process, process.world, process.world.rng

    async def complete(self, request, allowance, usage):
        if not self._process.alive:
            raise asyncio.CancelledError
        world = self._world
        prompt = "\n".join(message.text for message in request.messages[1:])
        thread = world.people.threads[int(re.search(r"objective-(\d+)", prompt)[1])]
        if request.schema and request.schema.name == "skills":
            await asyncio.sleep(self._rng.choice((0.1, 4)))
            return Message("assistant", "{}")
        task = None if request.schema else re.search(r"Your task: (\S+)", prompt)[1]
        world.tell(f"model is asked for {task or 'a review'} in {thread.ts}")
        world.counts["model calls"] += 1
        steps = sum(bool(message.tool_calls) for message in request.messages)
        world.promise.called(thread, task, steps, prompt)
        usage.received = 60
        await asyncio.sleep(self._rng.choice((0.1, 1, 1, 1, 4)))
        world.promise.still_called(thread)
        usage.tokens_in = size(request) // 4
        usage.tokens_out = self._rng.choice((50, 300, allowance // 4))
        if world.fails("model", 1):
            fault = self._rng.choice(FAULTS)()
            usage.refused = not isinstance(fault, errors.CutOff)
            raise fault
        if world.fails("malformed plan", 0.3) and not task:
            return Message("assistant", "Here is my plan!")
        if task and self._rng.random() < 0.25:
            name, id = self._rng.choice(("look", "send")), world.unique("call")
            return Message("assistant", tool_calls=(ToolCall(id, name, json.dumps({"id": id})),))
        text = self._result() if task else json.dumps(self._update(prompt))
        world.tell(f"model replies in {thread.ts}: {text[:300]}")
        return Message("assistant", text)

    def _result(self):
        pages = "\n\n".join(["word" * 1000] * 4) if self._rng.random() < 0.03 else ""
        return f"{self._world.unique('result')} {pages} {self._world.unique('result')}"

    def _update(self, prompt):
        rng, unique = self._rng, self._world.unique
        keys = re.findall(r'<task key="([^"]+)"', prompt)
        steered = 'new="true"' in prompt
        busy = re.search(r'state="(running|waiting|awaiting approval)"', prompt)
        if steered and rng.random() < 0.25:
            return {"ignore": True}
        if rng.random() < (0.7 if "must give" in prompt or (keys and not busy) else 0.08):
            return {"answer": unique("answer")}
        update = {"add": [], "resume": steered and rng.random() < 0.5}
        for _ in range(rng.choice((0, 0, 0, 1) if keys else (0, 1, 2, 2, 3, 3))):
            needs = rng.sample(keys, min(len(keys), rng.choice((0, 0, 1))))
            replaces = rng.choice(keys) if keys and rng.random() < 0.15 else None
            keys.append(key := unique("task"))
            update["add"].append({"key": key, "title": key, "needs": needs, "replaces": replaces})
        if keys and rng.random() < 0.15:
            update["drop"] = [rng.choice(keys)]
        if rng.random() < 0.08:
            update["question"] = unique("question")
        return update
