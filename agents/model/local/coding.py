"""Prompts for Python. The reply is held to one fenced block, so no time goes on prose."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from agents.model.local import lessons
from agents.model.local.brief import Brief
from agents.model.local.prompt import Generate, Prompt, Turn
from agents.model.local.writing import background, paragraphs

TABLES = {".csv", ".tsv", ".xlsx", ".json"}
SAMPLE_LINES = 5  # shown more of a table, a small model copies it into its script
Failures = Sequence[tuple[str, str]]  # earlier code, and what went wrong with it

SCRIPTS = "You write a short Python script that calculates the answer and prints it with a label."
PROGRAMS = "You are an expert Python programmer. You reply with the complete, correct file."
_REST = '\n\n\nprint("Largest:", largest([3, 8]))\n```'  # what is not at fault must be kept
_MEND: tuple[Turn, ...] = (
    (
        "user",
        "sizes.py:\n```python\ndef largest(numbers):\n    best = 0\n    for n in numbers[1:]:\n"
        f"        best = max(best, n)\n    return best{_REST}\n\n"
        "largest([-4, -9]) should be -4. Fix it.\n\nWrite the complete sizes.py.",
    ),
    ("assistant", f"```python\ndef largest(numbers):\n    return max(numbers){_REST}"),
)
_SUM: tuple[Turn, ...] = (
    ("user", "A van uses 9 litres per 100 km, at $1.60 a litre. What do two 340 km trips cost?"),
    (
        "assistant",
        "```python\ndistance = 2 * 340\nlitres = distance / 100 * 9\ncost = litres * 1.60\n"
        'print("Cost:", round(cost, 2))\n```',
    ),
)
_TABLE: tuple[Turn, ...] = (
    (
        "user",
        "trips.csv begins:\ncity,mode,km\nOslo,bus,12\nRome,tram,7\n\n"
        "What is the longest bus trip in trips.csv?",
    ),
    (
        "assistant",
        '```python\nimport pandas as pd\ndf = pd.read_csv("trips.csv")\n'
        'longest = df[df["mode"] == "bus"]["km"].max()\n'
        'print("Longest bus trip:", round(longest, 2))\n```',
    ),
)


async def script(
    generate: Generate, brief: Brief, files: Mapping[str, str], failures: Failures
) -> str:
    tables = {name: text for name, text in files.items() if _suffix(name) in TABLES}
    samples = [f"{name} begins:\n{_sample(text)}" for name, text in tables.items()]
    opening = f"import pandas as pd\ndf = {reader(*next(iter(tables.items())))}\n" if tables else ""
    wanted = await _wanted(generate, brief)
    ask = paragraphs(background(brief) if not tables else "", *samples, wanted)
    turns = (("system", SCRIPTS), *(_TABLE if tables else _SUM), ("user", ask))
    code = await _code(generate, turns, failures, opening)
    if re.search(r"\bplt\.|\.plot\b", code) and "savefig" not in code:
        code += '\nimport matplotlib.pyplot as plt\nplt.savefig("chart.png", bbox_inches="tight")'
    return re.sub(r"(?m)^plt\.show\(\)\n?", "", code).strip()


async def program(
    generate: Generate, brief: Brief, name: str, files: Mapping[str, str], failures: Failures
) -> str:
    shown = [f"{path}:\n```python\n{text.strip()}\n```" for path, text in files.items()]
    ask = paragraphs(*shown, await _wanted(generate, brief), f"Write the complete {name}.")
    return await _code(
        generate, (("system", PROGRAMS), *_MEND * bool(files), ("user", ask)), failures
    )


def reader(name: str, text: str) -> str:
    """The pandas call that loads a table. A small model never notices the separator."""
    rows = ".iloc[:-1]" if ends_in_total(text) else ""
    if (suffix := _suffix(name)) in (".xlsx", ".json"):
        return f"pd.read_{'json' if suffix == '.json' else 'excel'}({name!r}){rows}"
    separator = max(",;\t", key=text.partition("\n")[0].count)
    options = "" if separator == "," else f", sep={separator!r}"
    if options and re.search(r"\d,\d\d?\b", text):
        options += ", decimal=',', thousands='.'"
    return f"pd.read_csv({name!r}{options}){rows}"


def ends_in_total(table: str) -> bool:
    last = table.partition("\n[Before you")[0].strip().rpartition("\n")[2]
    return bool(re.match(r'(?i)(\d+,)?[,;\t"]*(grand )?(totals?|sum)\b', last))


def ending(output: str) -> str:
    return "\n".join(line[:200] for line in output.split("\n")[-6:])


async def _code(
    generate: Generate, turns: tuple[Turn, ...], failures: Failures, opening: str = ""
) -> str:
    # Shown its faulty code, a small model writes it again; so only the first retry shows it.
    if len(failures) == 1:
        ((code, error),) = failures
        unknown = re.search(r"NameError: name '(\w+)'", error)
        advice = f"Import or define `{unknown[1]}`" if unknown else "Correct the mistake"
        mend = f"That failed:\n{ending(error)}\n\n{advice}, and write all of it again."
        turns += (("assistant", f"```python\n{code.strip()}\n```"), ("user", mend))
    start = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", opening)
    form = f"```python\n{start}([^`]|`[^`])+```"
    reply = await generate(Prompt(turns, regex=form, temperature=0.6 if failures[1:] else 0))
    return reply.removeprefix("```python\n").removesuffix("```").strip()


async def _wanted(generate: Generate, brief: Brief) -> str:
    """Given a request and then a change to it, a small model follows the request."""
    request = brief.objective
    for steer in brief.steers:
        if len(both := f"Request: {request}\nChange: {steer}") < lessons.LONGEST_REWRITE:
            request = await lessons.REWRITE.ask(generate, both)
        else:
            request += f"\n{steer}"
    return request


def _sample(text: str) -> str:
    if text.startswith("## Sheet"):  # without the row numbers and column letters, as pandas has it
        text = "\n".join(re.findall(r"(?m)^\d+,(.*)", text))
    rows = (line[:300] for line in text.split("\n") if line and not line.startswith("[Before"))
    return "\n".join(list(rows)[:SAMPLE_LINES])


def _suffix(name: str) -> str:
    return PurePath(name).suffix.lower()
