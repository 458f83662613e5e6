"""Writes docs/settings.md and docs/commands.md: `make docs`."""

from collections.abc import Iterator
from pathlib import Path

import click
from pydantic.fields import FieldInfo

from bot.cli import main
from bot.settings import Settings

SETTINGS = """\
# Settings

<!-- `make docs` generates this page from bot/settings.py. -->

Taskthread reads the environment, and `.env` in the folder that it is started in. The environment
wins, and an empty value is an unset one. A change takes effect at the next start.

| Setting | Default | Meaning |
|---|---|---|
"""
COMMANDS = """\
# Commands

<!-- `make docs` generates this page from bot/cli.py. -->
"""
DATA_DIR = "`~/.local/share/taskthread`; on macOS, `~/Library/Application Support/taskthread`"


def pages() -> dict[str, str]:
    return {
        "settings.md": SETTINGS + "".join(map(_setting, Settings.model_fields.values())),
        "commands.md": COMMANDS + "".join(_commands(main, "taskthread", None)),
    }


def _setting(field: FieldInfo) -> str:
    if field.alias == "TASKTHREAD_DATA_DIR":
        default = DATA_DIR
    else:
        default = "unset" if field.default in (None, frozenset()) else f"`{field.default}`"
    meaning = (field.description or "").replace("|", r"\|")
    return f"| `{field.alias}` | {default} | {meaning} |\n"


def _commands(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=88, **command.context_settings)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for inner_name, inner in command.commands.items():
            yield from _commands(inner, inner_name, context)


if __name__ == "__main__":
    for file, text in pages().items():
        Path("docs", file).write_text(text, "utf-8")
