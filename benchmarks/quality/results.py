"""The results file, a JSON line for each attempt, and its tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pydantic import TypeAdapter

from benchmarks.quality.objective import Attempt


@dataclass(frozen=True, slots=True)
class Result:
    model: str
    arm: str
    name: str
    kind: str
    held_out: bool
    solved: bool
    first_solved: bool
    attempt: Attempt


_result = TypeAdapter(Result)


def read(file: Path, model: str) -> list[Result]:
    lines = file.read_bytes().splitlines() if file.exists() else []
    return [result for result in map(_result.validate_json, lines) if result.model == model]


def append(file: Path, result: Result) -> None:
    with file.open("ab") as lines:
        lines.write(_result.dump_json(result) + b"\n")


def report(results: Sequence[Result]) -> str:
    arms = list(dict.fromkeys(result.arm for result in results))
    kinds = dict.fromkeys(result.kind for result in results)
    totals = [
        [label, arm, _solved(some), *_costs([result.attempt for result in some])]
        for label, held_out in (("tuning", False), ("held out", True))
        for arm in arms
        if (some := [r for r in results if (r.held_out, r.arm) == (held_out, arm)])
    ]
    by_kind = [
        [kind, *(_solved([r for r in results if (r.kind, r.arm) == (kind, arm)]) for arm in arms)]
        for kind in kinds
    ]
    repeats = [
        [r.name, _outcome(first, r.first_solved), _outcome(r.attempt, r.solved)]
        for r in results
        if (first := r.attempt.first)
    ]
    costs = ["Calls", "Tokens in", "Tokens out", "Seconds", "Out of time"]
    tables = (
        (["Set", "Arm", "Solved", *costs], totals),
        (["Kind", *arms], by_kind),
        (["Repeated job", "First time", "Second time"], repeats),
    )
    return "\n\n".join(_table(heads, rows) for heads, rows in tables if rows)


def _solved(results: Sequence[Result]) -> str:
    return f"{sum(result.solved for result in results)} of {len(results)}"


def _costs(attempts: Sequence[Attempt]) -> list[str]:
    return [
        f"{fmean(attempt.calls for attempt in attempts):.1f}",
        f"{fmean(attempt.tokens_in for attempt in attempts):,.0f}",
        f"{fmean(attempt.tokens_out for attempt in attempts):,.0f}",
        f"{fmean(attempt.seconds for attempt in attempts):.0f}",
        str(sum(attempt.timed_out for attempt in attempts)),
    ]


def _outcome(attempt: Attempt, solved: bool) -> str:
    tokens = attempt.tokens_in + attempt.tokens_out
    return f"{'solved' if solved else 'unsolved'}, {attempt.calls} calls, {tokens:,} tokens"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))
