"""BabyAGI's execution agent: does one task."""

from agents import prompts
from agents.context import Known
from agents.model.budget import Payer
from agents.model.caller import Caller
from agents.model.calls import Message, Request
from agents.runs.run import Run


async def execute(caller: Caller, payer: Payer, run: Run, key: str, known: Known) -> str:
    task = run.task(key)

    def request(room: int) -> Request:
        needs = [run.task(need) for need in task.needs]
        brief = prompts.render("task", run=run, task=task, needs=needs, known=known, room=room)
        return Request((Message("system", prompts.render("worker")), Message("user", brief)))

    return (await caller.ask(payer, request)).text.strip()
