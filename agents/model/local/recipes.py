"""Tasks that need tools, as fixed sequences of calls. The model only writes the Python.

Left to choose its tools, a small model garbles code inside JSON and claims runs it never made.
A recipe keeps no state: it finds its place from the calls that the task has made.
"""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from agents.model.calls import Json, Message
from agents.model.local import coding, lessons
from agents.model.local.brief import Brief
from agents.model.local.chat import call_of
from agents.model.local.prompt import Generate
from agents.model.local.writing import request_of, write

CALCULATE = "Work it out with a Python script."
PROGRAM = "Write the Python file, run it and share it."
READ = "Read the files, and answer from them."
GAVE_UP = "I could not get this to work."
TRIES = 3
MOST_FILES = 3
LONGEST_TEXT = 6_000  # characters: reading them takes a quarter of a minute
_HEREDOC = "python - <<'END_OF_SCRIPT'\n{}\nEND_OF_SCRIPT"
_WRAPPER = re.compile(r"\A<tool_output>\n|\n</tool_output>\Z")
_SAVED = re.compile(r"""\.(?:savefig|to_csv|to_excel)\(\s*["']([^"']+)["']""")


@dataclass(frozen=True, slots=True)
class Made:
    tool: str
    arguments: Json
    output: str

    @property
    def ok(self) -> bool:
        return self.output.startswith("Exit status 0\n")

    @property
    def printed(self) -> str:
        return self.output.partition("\n")[2].removesuffix("(no output)").strip()


def choose(brief: Brief, kind: str) -> str | None:
    """The recipe for an objective, if one fits. It becomes the task's detail."""
    suffixes = {PurePath(name).suffix.lower() for name in brief.attached}
    if re.search(r"https?://", request_of(brief)):
        return None
    if brief.has_shell:
        python = kind == "code" and re.search(r"(?i)python|flask|\.py\b", brief.objective)
        if ".py" in suffixes and kind != "question":
            return PROGRAM
        if suffixes & coding.TABLES or (kind == "calculation" and not suffixes):
            return CALCULATE
        if python and not suffixes:
            return PROGRAM
    return READ if suffixes else None


async def follow(brief: Brief, later: Sequence[Message], generate: Generate) -> Message | None:
    """The task's next call, or its result. None if it has no recipe."""
    recipes = {CALCULATE: _calculate, PROGRAM: _program, READ: _read}
    if not (recipe := recipes.get(brief.instruction.partition("\n")[2])):
        return None
    calls = (call for message in later for call in message.tool_calls)
    outputs = (_WRAPPER.sub("", message.text) for message in later if message.role == "tool")
    made = [Made(c.name, json.loads(c.arguments), o) for c, o in zip(calls, outputs, strict=False)]
    return await recipe(brief, made, generate)


async def _read(brief: Brief, made: list[Made], generate: Generate) -> Message:
    if call := _unread(brief.attached, made):
        return call
    whole = "\n\n".join(f"{name}:\n{text}" for name, text in _texts(made).items())
    text = await write(generate, brief, f"{whole[:LONGEST_TEXT]}\n\n{request_of(brief)}")
    partly = len(whole) > LONGEST_TEXT or len(brief.attached) > MOST_FILES
    return Message("assistant", text + "\n\nI read only the start of the files." * partly)


async def _calculate(brief: Brief, made: list[Made], generate: Generate) -> Message:
    # A script holds no data of its own, so the same request can have the same script.
    if brief.proved and not (made or brief.steers) and (read := _unread(brief.attached, made)):
        again = call_of("shell", {"command": brief.proved})
        return Message("assistant", tool_calls=(*read.tool_calls, again))
    runs = [call for call in made if call.tool == "shell"]
    if runs and runs[0].arguments["command"] == brief.proved and not _fits(brief.proved, made):
        del runs[0]
    if runs and runs[-1].ok:
        saved = _SAVED.findall(runs[-1].arguments["command"])
        if saved or runs[-1].printed:
            printed = runs[-1].printed and f"```\n{runs[-1].printed}\n```"
            skipped = ").iloc[:-1]\n" in runs[-1].arguments["command"]
            return _sharing(saved, made, printed + "\nI skipped the last row, a total." * skipped)
    if len(runs) >= TRIES:
        return _gave_up(runs[-1])
    if call := _unread(brief.attached, made):
        return call
    failures = [(_script_in(run), run.printed or "It printed nothing.") for run in runs]
    script = await coding.script(generate, brief, _texts(made), failures)
    return _call("shell", command=_HEREDOC.format(script))


async def _program(brief: Brief, made: list[Made], generate: Generate) -> Message:
    sources = [name for name in brief.attached if name.endswith(".py")]
    tests = [name for name in sources if re.match(r"test_|.*_test\.py", name)]
    names = [name for name in sources if name not in tests]
    name = [*names, *re.findall(r"\b\w+\.py\b", brief.objective), "main.py"][0]
    if call := _unread([*names[:1], *tests], made):
        return call
    versions = [call.arguments["content"] for call in made if call.tool == "write_file"]
    runs = [call for call in made if call.tool == "shell"]
    if len(versions) > len(runs):
        if runs:
            return _call("shell", **runs[0].arguments)
        return _call("shell", command=await _check(brief, name, versions[-1], tests, generate))
    if runs and (runs[-1].ok or len(runs) >= TRIES):
        verdict = "This check passed:" if runs[-1].ok else f"{GAVE_UP} This check still fails:"
        shown = f"$ {runs[-1].arguments['command']}\n{coding.ending(runs[-1].printed)}".strip()
        return _sharing([name], made, f"{verdict}\n```\n{shown}\n```")
    failures = [(code, run.printed) for code, run in zip(versions, runs, strict=True)]
    code = await coding.program(generate, brief, name, _texts(made), failures)
    return _call("write_file", path=name, content=f"{code}\n")


async def _check(brief: Brief, name: str, code: str, tests: list[str], generate: Generate) -> str:
    """The command that best shows whether the program works."""
    module = PurePath(name).stem
    if tests:
        command = "python -m pytest -q --tb=short"
    elif quoted := re.search(r"`(python3? [^`]+)`", brief.objective):
        command = quoted[1]
    elif module.isidentifier() and (example := await _example(brief, code, generate)):
        call, value = example
        test = f"from {module} import *; got, want = {call}, {value}\n"
        test += 'assert got == want, f"got {got}, but it should be {want}"'
        command = f"python -c {shlex.quote(test)}"
    elif app := re.search(r"(?m)^(\w+) = Flask\(", code):
        paths = re.findall(r"GET (/\S*[\w/])", brief.objective) or ["/"]
        test = (
            f"from {module} import {app[1]} as app; app.testing = True\n"
            f"for path in {json.dumps(paths)}: print(path, app.test_client().get(path).status)"
        )
        command = f"python -c {shlex.quote(test)}"
    elif re.search(r"argv|argparse|input\(|\.run\(|serve_forever", code):  # it would wait, or balk
        command = shlex.join(["python", "-m", "py_compile", name])
    else:
        command = shlex.join(["python", name])
    return f"timeout 30 {command}"


async def _example(brief: Brief, code: str, generate: Generate) -> tuple[str, str] | None:
    """A call and its value, only as the person wrote them: a garbled one fails a right program."""
    said, functions = brief.objective, re.findall(r"def (\w+)", code)
    if brief.steers or not any(re.search(rf"\b{name}\([^)]", said) for name in functions):
        return None
    call, _, value = (await lessons.EXAMPLE.ask(generate, said)).partition("\n")
    return (call, value) if call in said and value in said else None


def _fits(script: str, made: list[Made]) -> bool:
    """Whether the table has the name and form that the script was written for."""
    return any(f"df = {coding.reader(*table)}\n" in script for table in _texts(made).items())


def _unread(names: Sequence[str], made: list[Made]) -> Message | None:
    left = [name for name in names[:MOST_FILES] if name not in _texts(made)]
    return _call("read_file", path=left[0]) if left else None


def _texts(made: list[Made]) -> dict[str, str]:
    return {call.arguments["path"]: call.output for call in made if call.tool == "read_file"}


def _sharing(names: Sequence[str], made: list[Made], result: str) -> Message:
    said = {call.arguments["path"]: call.output for call in made if call.tool == "share_file"}
    if left := [name for name in names if name not in said]:
        return _call("share_file", path=left[0])
    return Message("assistant", "\n".join([result, *said.values()]).strip())


def _script_in(run: Made) -> str:
    return "\n".join(run.arguments["command"].split("\n")[1:-1])


def _gave_up(run: Made) -> Message:
    return Message("assistant", f"{GAVE_UP}\n```\n{coding.ending(run.printed)}\n```")


def _call(tool: str, **arguments: str) -> Message:
    return Message("assistant", tool_calls=(call_of(tool, arguments),))
