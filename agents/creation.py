"""BabyAGI's creation agent: one structured call that adds, drops, ranks, asks or answers."""

from typing import Any

from pydantic import ValidationError

from agents import prompts
from agents.context import Known
from agents.model.budget import Payer
from agents.model.caller import Caller
from agents.model.calls import Json, Message, Request, Schema
from agents.model.errors import Declined
from agents.plan import PlanUpdate, TaskState
from agents.runs.run import Limits, Run
from agents.tools.toolbox import Toolbox

ATTEMPTS = 3
OPENINGS = 24_000  # characters of results, in all, that a review sees while work goes on


def _strict(schema: Any) -> Any:
    """Structured outputs want every field required, and no defaults."""
    if isinstance(schema, list):
        return [_strict(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "properties" not in schema:
        return {key: _strict(v) for key, v in schema.items() if key not in ("default", "title")}
    strict: Json = {key: _strict(value) for key, value in schema.items() if key == "$defs"}
    properties = {name: _strict(inner) for name, inner in schema["properties"].items()}
    shape = {"type": "object", "properties": properties, "required": list(properties)}
    return strict | shape | {"additionalProperties": False}


SCHEMA = Schema("plan_update", _strict(PlanUpdate.model_json_schema()))


async def review(
    caller: Caller, toolbox: Toolbox, run: Run, known: Known, limits: Limits
) -> PlanUpdate:
    payer = Payer(run.id, "review", urgent=True, last=run.wrapping)
    tools = [tool.spec for tool in toolbox.offered(run).values()]
    pictures = await toolbox.pictures(run) if run.unheard or not run.under_way else ()
    correction: tuple[Message, ...] = ()

    def request(room: int) -> Request:
        system = Message("system", prompts.render("planner", tools=tools, room=room))
        brief = Message("user", _brief(run, known, limits, room), images=pictures)
        return Request((system, brief, *correction), schema=SCHEMA)

    for _ in range(ATTEMPTS):
        reply = await caller.ask(payer, request)
        try:
            return _parse(reply.text)
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"{'.'.join(map(str, first['loc']))} {first['msg']}"
            correction = (Message("user", prompts.render("malformed", fault=fault)),)
    raise Declined(
        f"The model wrote {ATTEMPTS} plans in a row that I could not read. "
        "TASKTHREAD_MODEL must name a model that supports structured outputs."
    )


def _parse(text: str) -> PlanUpdate:
    """A server that does not enforce the schema lets a model wrap its JSON in a fence or prose."""
    return PlanUpdate.model_validate_json(text[max(0, text.find("{")) : text.rfind("}") + 1])


def _brief(run: Run, known: Known, limits: Limits, room: int) -> str:
    working = run.under_way and not run.must_answer
    results = max(1, len(run.tasks_in(TaskState.DONE)))
    started = sum(task.epoch > 0 or task.state is TaskState.WAITING for task in run.tasks)
    return prompts.render(
        "review",
        run=run,
        known=known,
        room=room,
        working=working,
        result_room=min(room, max(80, min(2_000, OPENINGS // results))) if working else room,
        tasks_left=max(0, run.task_allowance(limits) * run.task_grants - started),
    )
