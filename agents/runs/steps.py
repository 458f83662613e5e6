"""A task's transcript, saved step by step, so that it goes on where it was interrupted."""

from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, insert, select

from agents.model.calls import Message, ToolCall
from agents.runs.tables import steps


@dataclass(frozen=True, slots=True)
class Step:
    """A reply that calls tools, or the output of one of its calls."""

    message: Message
    ok: bool = True  # for an output: whether the call did what it was asked
    links: tuple[str, ...] = ()


_message = TypeAdapter(Message)
_insert = insert(steps)
_of_run = steps.c.run_id == bindparam("run")
_of_task = (
    select(*steps.c["message", "ok", "links"])
    .where(_of_run, steps.c.task == bindparam("key"))
    .order_by(steps.c.number)
)
_links = select(steps.c.links).where(_of_run)


def add(connection: Connection, run_id: int, key: str, number: int, step: Step, at: float) -> None:
    place = {"run_id": run_id, "task": key, "number": number, "at": at}
    message = _message.dump_json(step.message, exclude_defaults=True).decode()
    connection.execute(_insert, {**place, "message": message, "ok": step.ok, "links": step.links})


def of_task(connection: Connection, run_id: int, key: str) -> list[Step]:
    rows = connection.execute(_of_task, {"run": run_id, "key": key})
    return [Step(_message.validate_json(text), ok, tuple(links)) for text, ok, links in rows]


def links(connection: Connection, run_id: int) -> frozenset[str]:
    return frozenset(
        link for found in connection.scalars(_links, {"run": run_id}) for link in found
    )


def calls_in(transcript: list[Step]) -> list[ToolCall]:
    return [call for step in transcript for call in step.message.tool_calls]


def outputs_in(transcript: list[Step]) -> list[Step]:
    """In the order of `calls_in`; shorter if calls are still to be made."""
    return [step for step in transcript if step.message.role == "tool"]
