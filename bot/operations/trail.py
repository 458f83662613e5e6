"""What the database holds about runs, as plain data: this is the form that `--json` prints."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, Table, select

from agents.model.calls import Json
from agents.runs import steps, tables

_runs = tables.runs.c


def recent(
    connection: Connection, limit: int, state: str | None, channel: str | None
) -> list[Json]:
    """The newest first."""
    query = select(tables.runs).order_by(_runs.id.desc()).limit(limit)
    if state:
        query = query.where(_runs.state == state)
    if channel:
        query = query.where(
            (_runs.channel == channel) | _runs.channel.endswith(f"-{channel}", autoescape=True)
        )
    return [_summary(run) for run in connection.execute(query)]


def of_run(connection: Connection, run_id: int) -> Json | None:
    if not (run := connection.execute(select(tables.runs).where(_runs.id == run_id)).first()):
        return None

    def rows(table: Table, *order: str) -> list[Row[Any]]:
        query = select(table).where(table.c.run_id == run_id).order_by(*table.c[order])
        return list(connection.execute(query))

    tasks, approvals = rows(tables.tasks, "number"), rows(tables.approvals, "at", "task")
    tools = [use for task in tasks for use in _tool_calls(connection, run_id, task.key)]
    asked = {(use["task"], use["step"]): use for use in tools}
    return _summary(run) | {
        "background": run.background,
        "question": run.question,
        "answer": run.answer,
        "attachments": [
            _only(a, "name", "size", "state") for a in rows(tables.attachments, "number")
        ],
        "tasks": [_only(t, "key", "title", "state", "needs", "detail", "result") for t in tasks],
        "steers": [
            {"at": _time(steer.at), **_only(steer, "author", "state", "text", "note")}
            for steer in rows(tables.steers, "number")
        ],
        "calls": [_model_call(call) for call in rows(tables.calls, "started_at")],
        "tools": tools,
        "approvals": [_approval(row, asked.get((row.task, row.step), {})) for row in approvals],
    }


def _summary(run: Row[Any]) -> Json:
    return {
        **_only(run, "id", "state", "hold", "channel", "thread", "owner", "objective"),
        "created_at": _time(run.created_at),
        "changed_at": _time(run.changed_at),
        "cost_usd": run.micros / 1e6,
        "tokens": run.tokens,
    }


def _model_call(call: Row[Any]) -> Json:
    return {
        "at": _time(call.started_at),
        "seconds": call.ended_at and round(call.ended_at - call.started_at, 3),
        **_only(call, "purpose", "model", "tokens_in", "tokens_out"),
        "cost_usd": call.micros / 1e6,
    }


def _tool_calls(connection: Connection, run_id: int, key: str) -> Iterator[Json]:
    """A reply's calls are answered in order, by the steps that follow it."""
    c = tables.steps.c
    query = select(c.at).where(c.run_id == run_id, c.task == key).order_by(c.number)
    times, transcript = connection.scalars(query).all(), steps.of_task(connection, run_id, key)
    for number, reply in enumerate(transcript):
        for step, call in enumerate(reply.message.tool_calls, number + 1):
            output = transcript[step] if step < len(transcript) else None
            yield {
                "at": _time(times[step if output else number]),
                "task": key,
                "step": step,
                "tool": call.name,
                "arguments": _arguments(call.arguments),
                "ok": output and output.ok,
                "output": output and output.message.text,
            }


def _approval(row: Row[Any], call: Json) -> Json:
    return {
        "at": _time(row.at),
        **_only(row, "verdict", "decided_by", "task", "step", "grant"),
        "tool": call.get("tool"),
        "arguments": call.get("arguments"),
    }


def _arguments(text: str) -> Any:
    """As the model wrote them, if that is not JSON."""
    try:
        arguments = json.loads(text)
        json.dumps(arguments, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    return arguments


def _only(row: Row[Any], *names: str) -> Json:
    return {name: row._mapping[name] for name in names}


def _time(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="microseconds")
