"""`taskthread runs` and `taskthread show`."""

import json
import shutil
from collections.abc import Iterable, Iterator
from datetime import datetime

import click

from agents.model.calls import Json
from bot.operations import storage, trail
from bot.settings import Settings, SetupError
from bot.terminal.screen import inert

_COLUMNS = ("RUN", "STARTED", "STATE", "CHANNEL", "OWNER", "COST", "TOKENS", "OBJECTIVE")
SHORTEST_OBJECTIVE = 60


def list_runs(
    settings: Settings, limit: int, state: str | None, channel: str | None, *, of_try: bool
) -> list[Json]:
    hint = "" if of_try else " For the runs of `taskthread try`, add --try."
    try:
        with storage.snapshot(settings, of_try=of_try) as connection:
            storage.require_current(connection)
            runs = trail.recent(connection, limit, state, channel)
    except storage.NoDatabase as absence:
        click.echo(f"{absence}{hint}", err=True)
        return []
    if not runs:
        click.echo(f"No runs{' match' if state or channel else ''}.{hint}", err=True)
    return runs


def find_run(settings: Settings, run_id: int, *, of_try: bool) -> Json:
    with storage.snapshot(settings, of_try=of_try) as connection:
        storage.require_current(connection)
        if run := trail.of_run(connection, run_id):
            return run
    listing = "taskthread runs --try" if of_try else "taskthread runs"
    raise SetupError(f"There is no run {run_id}. `{listing}` lists those that are kept.")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))  # in ASCII, which commands no terminal


def print_table(runs: list[Json]) -> None:
    if not runs:
        return
    rows = [_COLUMNS, *map(_cells, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    used = sum(widths) + 2 * len(widths)
    room = max(SHORTEST_OBJECTIVE, shutil.get_terminal_size().columns - used)
    for *cells, objective in rows:
        short = objective if len(objective) <= room else objective[: room - 1] + "…"
        _print(["  ".join((*map(str.ljust, cells, widths), short))])


def print_trail(run: Json) -> None:
    _print(_trail(run))


def _cells(run: Json) -> tuple[str, ...]:
    return (
        str(run["id"]),
        f"{_local(run['created_at']):%Y-%m-%d %H:%M}",
        _state(run),
        run["channel"],
        run["owner"],
        _dollars(run),
        f"{run['tokens']:,}",
        " ".join(inert(run["objective"]).split()),
    )


def _trail(run: Json) -> Iterator[str]:
    yield f"Run {run['id']}: {_state(run)}"
    yield f"Started {_local(run['created_at']):%Y-%m-%d %H:%M:%S %Z} by {run['owner']}"
    yield f"Channel {run['channel']}, thread {run['thread']}"
    yield f"Cost {_dollars(run)} (tokens: {run['tokens']:,}; model calls: {len(run['calls'])})"
    for file in run["attachments"]:
        yield f"Attachment {file['name']} ({file['size']:,} bytes, {file['state']})"
    yield from _section("Objective", _quoted(run["objective"]))
    yield from _section("Thread before it", _quoted(run["background"]))
    yield from _section("Trail", _events(run))
    for task in run["tasks"]:
        needs = f", needs {', '.join(task['needs'])}" if task["needs"] else ""
        lines = (*_quoted(task["detail"]), *_quoted(task["result"], "result"))
        yield from ("", f"Task {task['key']} ({task['state']}{needs}): {task['title']}", *lines)
    yield from _section("Open question", _quoted(run["question"]))
    yield from _section("Answer", _quoted(run["answer"]))


def _events(run: Json) -> Iterator[str]:
    kinds = {"calls": _call, "tools": _tool, "approvals": _approval, "steers": _steer}
    events = [(event["at"], *lines(event)) for name, lines in kinds.items() for event in run[name]]
    day = _local(run["created_at"]).date()
    for at, first, *rest in sorted(events):
        if day != (day := _local(at).date()):
            yield str(day)
        yield from (f"{_local(at):%H:%M:%S} {first}", *rest)


def _call(call: Json) -> Iterator[str]:
    start = f"Model call for {call['purpose']}: {call['model']}"
    if call["seconds"] is None:
        yield f"{start}, still open"
    else:
        tokens = f"{call['tokens_in']:,} tokens in, {call['tokens_out']:,} out"
        yield f"{start}, {tokens}, {_dollars(call)}, {call['seconds']:.1f} s"


def _tool(use: Json) -> Iterator[str]:
    outcome = {True: "ok", False: "failed", None: "no output"}[use["ok"]]
    yield f"Tool {use['tool']} for task {use['task']}: {outcome}"
    yield from _quoted(json.dumps(use["arguments"], ensure_ascii=False), "in")
    yield from _quoted(use["output"] or "", "out")


def _approval(approval: Json) -> Iterator[str]:
    who = f"{approval['verdict'].capitalize()} by {approval['decided_by']}"
    also = f", and {approval['grant']} for the rest of the run" if approval["grant"] else ""
    yield f"{who}: {approval['tool']} for task {approval['task']}{also}"


def _steer(steer: Json) -> Iterator[str]:
    yield f"Steer by {steer['author']} ({steer['state']})"
    yield from _quoted(steer["text"])
    yield from _quoted(steer["note"], "reply")


def _section(title: str, lines: Iterable[str]) -> list[str]:
    return ["", title, *body] if (body := list(lines)) else []


def _quoted(text: str, label: str = "") -> Iterator[str]:
    """Behind a bar, so that no text can pass for a line of the trail."""
    for number, line in enumerate(text.splitlines()):
        yield f"{'' if number else label:>8} │ {line}"


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(" ".join(inert(line).splitlines()).encode(errors="replace"))


def _state(run: Json) -> str:
    return f"held ({run['hold']})" if run["hold"] else str(run["state"])


def _dollars(spender: Json) -> str:
    return f"${spender['cost_usd']:.4f}"


def _local(at: str) -> datetime:
    return datetime.fromisoformat(at).astimezone()
