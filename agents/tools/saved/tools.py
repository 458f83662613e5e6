"""`save_tool`, and the tools that it saves."""

import asyncio
import json
import keyword
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from agents.memory import entries
from agents.memory.entries import Draft, Kind, Recollection
from agents.model.calls import Json, ToolSpec
from agents.runs.database import Database
from agents.tools.define import define
from agents.tools.sandbox.confined import Sandbox
from agents.tools.sandbox.process import Finished
from agents.tools.saved import signature
from agents.tools.tool import Output, Scene, Tool, ToolError
from agents.tools.workspace import Workspaces

NAME = "save_tool"
MOST_SAVED = 200  # in a channel
CODE_LENGTH = 50_000
SCHEMA_LENGTH = 4_000
_SOMETIMES_BUILT_IN = {"web_search"}
_DESCRIPTION = (
    "Save a Python function as a tool for this task and later ones in this channel. Do so for "
    "work that is likely to come again, with what varies as parameters. It is kept only if its "
    "test passes. It runs in the workspace, without internet, and can use another saved tool with "
    "`from NAME import NAME`. Saving a name again makes a new version."
)


class Definition(BaseModel):
    name: str
    description: str = Field(min_length=1, max_length=1_000)
    code: str = Field(
        max_length=CODE_LENGTH,
        description="A module that defines a function of that name, with typed parameters.",
    )
    test: str = Field(
        max_length=CODE_LENGTH, description="Python that calls the function and uses `assert`."
    )


class SavedTools:
    def __init__(
        self, database: Database, workspaces: Workspaces, sandbox: Sandbox, taken: Iterable[str]
    ) -> None:
        self.saver = define(NAME, _DESCRIPTION, Definition, self._save)
        self._database = database
        self._workspaces = workspaces
        self._sandbox = sandbox
        self._taken = {NAME, *taken, *_SOMETIMES_BUILT_IN}
        self._runner = Path(__file__).with_name("runner.py").read_text(encoding="utf-8")

    def tool(self, entry: Recollection) -> Tool:
        name = entry.title

        async def run(arguments: Json, scene: Scene) -> Output:
            sources = await self._database.run(lambda c: _sources(c, scene.channel, [name]))
            if name not in sources:
                raise ToolError(f"The tool {name} has just been forgotten, so nothing was done.")
            finished = await self._run(scene, name=name, sources=sources, arguments=arguments)
            return Output(_report(finished), ok=not (finished.status or finished.stopped))

        return Tool(ToolSpec(name, entry.text, entry.detail["parameters"]), run)

    async def _save(self, new: Definition, scene: Scene) -> Output:
        name = new.name
        if scene.forgotten:
            raise ToolError("People erased this run's memory, so it saves no tool. Use the shell.")
        await asyncio.to_thread(self._check, name)
        declared = await asyncio.to_thread(signature.read, name, new.code)
        if len(json.dumps(declared.parameters)) > SCHEMA_LENGTH:
            raise ToolError("The function's signature is too long. Give it fewer parameters.")
        saved, sources = await self._database.run(
            lambda c: (_all(c, scene.channel), _sources(c, scene.channel, declared.imports))
        )
        if name not in saved and len(saved) >= MOST_SAVED:
            raise ToolError(f"This channel has {MOST_SAVED} saved tools, which is the limit.")
        proof = uuid4().hex  # printed last, so that a test that exits early does not pass
        finished = await self._run(
            scene, name=name, sources=sources | {name: new.code}, test=new.test, proof=proof
        )
        if finished.status or finished.stopped or proof not in finished.output:
            report = _report(finished).replace(proof, "")
            raise ToolError(f"The test did not pass to its end, so nothing was saved.\n{report}")
        version = saved[name].detail["version"] + 1 if name in saved else 1
        imports = sorted(declared.imports & sources.keys() - {name})
        detail = {"parameters": declared.parameters, "version": version, "imports": imports}
        draft = Draft(Kind.TOOL, name, new.description, detail=detail, code=new.code)
        return Output(f"The test passed. You can now call {name} (version {version}).", kept=draft)

    def _check(self, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name) or keyword.iskeyword(name):
            raise ToolError("The name must be a function's: up to 64 letters, digits and _.")
        if name in self._taken or "__" in name:
            raise ToolError(f"{name} is kept for a built-in or MCP tool. Choose another name.")
        libraries = [path for path in sys.path if path.endswith("-packages")]
        module = PathFinder.find_spec(name, libraries)
        if name in sys.stdlib_module_names or (module and module.loader):
            raise ToolError(f"{name} is the name of a Python module. Choose another name.")

    async def _run(self, scene: Scene, **job: object) -> Finished:
        # -P: a tool that imported a file of this workspace would fail in the next.
        command = [sys.executable, "-P", "-u", "-c", self._runner]
        place = self._workspaces.of(scene.run_id).place
        return await self._sandbox.run(command, place, json.dumps(job).encode())


def usable(saved: Sequence[Recollection]) -> list[Recollection]:
    """Without those that import a tool that has been forgotten."""
    names = {entry.title for entry in saved}
    whole = [entry for entry in saved if names.issuperset(entry.detail["imports"])]
    return whole if len(whole) == len(saved) else usable(whole)


def by_relevance(
    saved: Sequence[Recollection], run_id: int, recalled: Sequence[int]
) -> list[Recollection]:
    """The run's own, then the nearest, then the best liked and newest."""
    places = {id: place for place, id in enumerate(recalled)}

    def rank(entry: Recollection) -> tuple[float, ...]:
        if entry.run_id == run_id:
            return 0, -entry.id
        return 1, places.get(entry.id, len(places)), -entry.likes, -entry.id

    return sorted(saved, key=rank)


def _all(connection: Connection, channel: str) -> dict[str, Recollection]:
    return {entry.title: entry for entry in entries.latest(connection, channel, [Kind.TOOL])}


def _sources(connection: Connection, channel: str, names: Collection[str]) -> dict[str, str]:
    """The code of these tools, and of all that they import."""
    found: dict[str, Recollection] = {}
    while more := entries.named(connection, channel, Kind.TOOL, set(names) - found.keys()):
        found |= more
        names = [name for entry in more.values() for name in entry.detail["imports"]]
    return entries.code_of(connection, [entry.id for entry in found.values()])


def _report(finished: Finished) -> str:
    stopped = f"Stopped: {finished.stopped}\n" if finished.stopped else ""
    return stopped + (finished.output.strip() or "(no output)")
