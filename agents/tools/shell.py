"""The shell tool."""

import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from pydantic import BaseModel, Field

from agents.tools.define import define
from agents.tools.sandbox.caps import MB
from agents.tools.sandbox.confined import Sandbox
from agents.tools.tool import Output, Scene, Tool, ToolError
from agents.tools.workspace import Workspaces

MAX_COMMAND = 100_000  # bytes; Linux takes 128 KiB in one argument
_PACKAGES = {
    "pandas": "pandas",
    "matplotlib": "matplotlib",
    "flask": "Flask",
    "pytest": "pytest",
    "openpyxl": "openpyxl",
    "docx": "python-docx",
    "pptx": "python-pptx",
    "reportlab": "reportlab",
}


class Command(BaseModel):
    command: str = Field(min_length=1)


def shell_tool(workspaces: Workspaces, sandbox: Sandbox) -> Tool:
    shell = shutil.which("bash", path="/usr/bin:/bin") or "/bin/sh"
    opening = _python_alias()

    async def run(arguments: Command, scene: Scene) -> Output:
        command = arguments.command
        if "\0" in command:
            raise ToolError("A command cannot hold a NUL character.")
        if len(command.encode()) > MAX_COMMAND:
            raise ToolError("That command is too long. Save it with write_file and run the file.")
        place = workspaces.of(scene.run_id).place
        finished = await sandbox.run([shell, "-c", opening + command], place)
        stopped = f" (stopped: {finished.stopped})" if finished.stopped else ""
        text = f"Exit status {finished.status}{stopped}\n{finished.output or '(no output)'}"
        return Output(text, ok=not (finished.status or finished.stopped))

    return define("shell", _description(Path(shell).name, sandbox), Command, run)


def _description(shell: str, sandbox: Sandbox) -> str:
    present = ", ".join(name for module, name in _PACKAGES.items() if find_spec(module))
    return (
        f"Run a {shell} command in the workspace. Returns the exit status and the start and end "
        f"of the output. `python` has {present or 'its standard library'}. There is no internet, "
        "so nothing can be installed. Only files in the workspace last from one command to the "
        f"next: background processes end with it. {sandbox.confinement.advice} "
        f"Limits: {sandbox.caps.seconds:g} s, {sandbox.caps.memory // MB} MB of memory."
    )


def _python_alias() -> str:
    """Outside a virtual environment, `python` may be missing or another version."""
    ours = Path(sys.executable)
    if ours.with_name("python").resolve() == ours.resolve():
        return ""
    link = f"ln -sfn {shlex.quote(sys.executable)} ~/bin/python"
    return f"[ -e ~/bin/python ] || {{ mkdir -p ~/bin; {link}; }}; "
