"""BabyAGI's creation agent: one structured call that adds, drops, ranks, asks or answers."""

import math
from dataclasses import replace

from pydantic import ValidationError

from agents import prompts, structured
from agents.context import Known
from agents.memory.ranking import TOOLS
from agents.model.budget import Payer
from agents.model.caller import Caller
from agents.model.calls import Message, Request
from agents.model.errors import Declined
from agents.plan import PlanUpdate, TaskState
from agents.runs.run import Limits, Run
from agents.tools.toolbox import Toolbox

ATTEMPTS = 3
OPENINGS = 24_000  # characters of results, in all, that a review sees while work goes on

SCHEMA = structured.schema("plan_update", PlanUpdate)


async def review(
    caller: Caller, toolbox: Toolbox, run: Run, known: Known, limits: Limits
) -> PlanUpdate:
    payer = Payer(run.id, "review", urgent=True, last=run.wrapping)
    tools = [tool.spec for tool in toolbox.offered(run).values()]
    if known.tools and not toolbox.saved:
        known = replace(known, tools=())
    pictures = await toolbox.pictures(run) if run.unheard or not run.under_way else ()
    correction: tuple[Message, ...] = ()

    def request(room: int) -> Request:
        system = prompts.system("planner", tools, room)
        brief = Message("user", _brief(run, known, limits, room), images=pictures)
        if room < prompts.IMAGE_ROOM:
            brief = brief.without_images(prompts.NO_ROOM)
        return Request((system, brief, *correction), schema=SCHEMA, steered=run.to_hear)

    for _ in range(ATTEMPTS):
        reply = await caller.ask(payer, request)
        try:
            return structured.parse(PlanUpdate, reply.text)
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"{'.'.join(map(str, first['loc']))} {first['msg']}"
            correction = (Message("user", prompts.render("malformed", fault=fault)),)
    raise Declined(
        f"The model wrote {ATTEMPTS} plans in a row that I could not read. "
        "TASKTHREAD_MODEL must name a model that supports structured outputs."
    )


def _brief(run: Run, known: Known, limits: Limits, room: int) -> str:
    working = run.under_way and not run.must_answer
    # The provider caches a prompt's unchanged start. So results come first, in the order in which
    # they were begun, and their share of the room does not change with each new one.
    tasks = sorted(run.tasks, key=lambda t: t.epoch if t.state is TaskState.DONE else math.inf)
    opening = max(80, min(2_000, OPENINGS // max(1, len(tasks))))
    started = sum(task.epoch > 0 or task.state is TaskState.WAITING for task in run.tasks)
    return prompts.render(
        "review",
        run=run,
        tasks=tasks if working else run.tasks,
        known=known,
        saved=known.tools[: TOOLS.most],
        room=room,
        working=working,
        result_room=min(room, opening) if working else room,
        tasks_left=max(0, run.task_allowance(limits) * run.task_grants - started),
    )
