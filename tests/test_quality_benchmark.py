"""The benchmark's checks tell right from wrong, and its arms run and are counted."""

import io
import json
from collections import Counter

import pandas as pd
import pytest

from benchmarks.quality import results
from benchmarks.quality.checks import solves
from benchmarks.quality.command import ARMS, OBJECTIVES, measure
from benchmarks.quality.objective import Attempt
from bot.settings import Settings
from tests.standins.openai import Reply
from tests.standins.script import plan_update, unscripted
from tests.tools.sandboxes import sandbox_of

NAMED = {objective.name: objective for objective in OBJECTIVES}
FIGURES = {
    "invoice": lambda _: (37 * 84.5 + 12 * 219) * 0.85 + 140,
    "savings": lambda _: 12_500 * 1.042**6 - 3_000,
    "storage": lambda _: 46 * 385 * 28 * 3 / 4,
    "tickets": lambda _: sum(n for n in range(1, 501) if n % 7 == 0 or n % 11 == 0),
    "north": lambda file: pd.read_csv(file).query("region == 'North'").amount.sum(),
    "stock": lambda file: pd.read_csv(file).eval("quantity * unit_price").sum(),
    "expenses": lambda file: (
        pd.read_csv(file, sep=";", decimal=",").query("category == 'travel'").euros.sum()
    ),
    "orders": lambda file: pd.read_json(file).query("status != 'cancelled'").total.mean(),
    "port": lambda _: 6481,
    "rate": lambda _: 135 * 47,
    "catering": lambda _: 18.75 * 73 + 260,
    "payroll": lambda file: pd.read_csv(file).eval("hours * rate").sum(),
    "latency": lambda file: pd.read_csv(file).query("status == 200").ms.mean(),
    "unpaid": lambda file: pd.read_csv(file).eval("billed - paid").sum(),
}
FLASK = "from flask import Flask, request\napp = Flask(__name__)\n"
# A right answer, and the edit that makes it wrong.
TEXTS = {
    "room": ("The Basalt room.", "Basalt", "Basalt or Juniper"),
    "invitation": ("Come to our picnic on Tuesday at noon.", "Tuesday", "Friday"),
    "median": ("import statistics\ndef median(v): return statistics.median(v)", "n(v)", "n_low(v)"),
    "chunks": ("def chunks(v, n): return [v[i:i+n] for i in range(0, len(v), n)]", "v),", "v)-1,"),
    "tally": (
        "import collections\ndef count_words(t): return collections.Counter(t.lower().split())",
        ".lower()",
        "",
    ),
    "leap": (
        "import calendar\ndef is_leap(y): return calendar.isleap(y)\n"
        "def days_in(y): return 365 + is_leap(y)",
        "import calendar",
        "raise SystemExit",
    ),
    "adder": (
        f"{FLASK}@app.get('/add')\n"
        "def add(): return {'sum': sum(map(int, request.args.values()))}",
        "sum(map(int, request.args.values()))",
        "5",
    ),
    "converter": ("import sys\nprint(round(float(sys.argv[1]) * 1.8 + 32, 1))", ", 1)", ", 2)"),
    "notes": (
        f"{FLASK}kept = []\n@app.get('/notes')\ndef show(): return kept\n@app.post('/notes')\n"
        "def add(): kept.append(request.json['text']); return '', 201",
        "201",
        "200",
    ),
    "slug": ("def slug(title): return '_'.join(title.lower().split())", "'_'", "'-'"),
}


@pytest.fixture
async def sandbox(tmp_path):
    return await sandbox_of("bubblewrap", tmp_path)


def test_every_third_objective_is_held_out_and_each_has_a_known_answer():
    assert [objective.held_out for objective in OBJECTIVES] == [False, False, True] * 8
    assert len(Counter(objective.kind for objective in OBJECTIVES)) == 7
    assert NAMED.keys() == FIGURES.keys() | TEXTS.keys()


@pytest.mark.parametrize("name", FIGURES)
async def test_a_figure_counts_only_if_it_is_right_and_the_conclusion(name):
    for objective in filter(None, (NAMED[name], NAMED[name].first)):
        right = FIGURES[name](io.StringIO("".join(objective.files.values())))
        answers = {
            f"**${right:,.2f}**, from 19 parts.": True,
            f"Of 19 parts, it comes to {right:.2f} €".replace(".", ","): True,
            f"It is {right + 0.1:.2f}.": False,
            f"First 19, then {right:.2f}, and so 23.": False,
            "": False,
        }
        for answer, verdict in answers.items():
            assert await solves(Attempt(answer), objective, None) is verdict, answer
        assert not await solves(Attempt(f"{right:.2f}", timed_out=True), objective, None)


@pytest.mark.parametrize("name", TEXTS)
async def test_a_right_text_or_program_passes_and_a_slightly_wrong_one_fails(name, sandbox):
    objective, (right, old, new) = NAMED[name], TEXTS[name]
    form = "Here:\n```python\n{}\n```\nUse it:\n```\nrun it\n```" if objective.test else "{}"
    assert await solves(Attempt(form.format(right)), objective, sandbox)
    wrong = new.join(right.rsplit(old, 1))
    assert not await solves(Attempt(form.format(wrong)), objective, sandbox)


def model(call):
    """Fixes tally.py, obeys the steer only as Taskthread's planner, and gets all else wrong."""
    fixed = TEXTS["tally"][0]
    if call.schema == "tasks":
        return Reply(json.dumps({"tasks": ["Check it"]}), seconds=0)
    if call.schema == "plan_update":
        if "tally.py" in call.text and "<tasks>" not in call.text:
            task = {"key": "fix", "title": "Fix", "detail": "Fix it", "needs": [], "replaces": None}
            return Reply(plan_update(add=[task]), seconds=0)
        answer = "1,628.75" if "73 people" in call.text else "Done."
        return Reply(plan_update(answer=answer), seconds=0)
    if call.schema:
        return unscripted(call)
    if call.tools:
        calls = [("write_file", {"path": "tally.py", "content": fixed})]
        calls += [("share_file", {"path": "tally.py"})]
        return Reply("Fixed.", tools=calls[len(call.outputs) :][:1], seconds=0)
    return Reply(f"```python\n{fixed}\n```" if "word.lower]" in call.text else "No.", seconds=0)


async def test_the_arms_are_scored_and_counted_and_a_second_run_only_reports(world, sandbox):
    world.openai.answer = model
    file = world.folder / "results.jsonl"
    settings = Settings.load(world.environment(), world.folder / "no.env")
    chosen = [NAMED[name] for name in ("tally", "catering", "unpaid")]

    report = await measure(settings, list(ARMS), chosen, 20, file)

    made = results.read(file, "gpt-4o")
    solved = {(result.arm, result.name) for result in made if result.solved}
    assert solved == {*((arm, "tally") for arm in ARMS), ("taskthread", "catering")}
    assert "| tuning | plain | 1 of 2 | 1.0 |" in report
    assert "| held out | babyagi | 0 of 1 | 5.0 |" in report
    assert "| unpaid | unsolved, 1 calls" in report
    assert await measure(settings, list(ARMS), chosen, 20, file) == report
    attempts = [attempt for r in made for attempt in (r.attempt, r.attempt.first) if attempt]
    assert sum(attempt.calls for attempt in attempts) == len(world.openai.calls)


async def test_an_attempt_that_runs_out_of_time_is_unsolved(world, sandbox):
    world.openai.answer = lambda call: Reply("6481", fault="stall")
    file = world.folder / "results.jsonl"
    settings = Settings.load(world.environment(), world.folder / "no.env")

    await measure(settings, ["plain", "taskthread"], [NAMED["tickets"]], 0.3, file)

    outcomes = [(r.solved, r.attempt.timed_out) for r in results.read(file, "gpt-4o")]
    assert outcomes == [(False, True)] * 2
