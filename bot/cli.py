"""The command line. Each command imports what it needs, so that `--help` is instant."""

import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from bot.settings import Settings

T = TypeVar("T")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="taskthread-slack")
def main() -> None:
    """BabyAGI for a team's Slack. Settings come from the environment or .env."""


@main.command()
def serve() -> None:
    """Run the bot in Slack until it is interrupted."""

    async def command(settings: "Settings") -> None:
        from bot.serve import serve

        await serve(settings)

    _run(command, quiet=False)


@main.command("try")
@click.argument("objective", nargs=-1)
@click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Attach a file. May be given more than once.",
)
@click.option(
    "--output",
    default="taskthread-output",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for files that the run shares.",
)
def try_(objective: tuple[str, ...], files: tuple[Path, ...], output: Path) -> None:
    """Run one OBJECTIVE in this terminal.

    Type a line to steer, and Ctrl-C to stop. Progress goes to stderr and the answer to stdout.
    With no OBJECTIVE, it asks for one or reads it from stdin.

    Exit status: 0 answered, 1 no answer, 2 wrong usage or setting, 3 answered that the objective
    could not be achieved, 130 interrupted.
    """
    text = " ".join(objective)
    if not objective:
        if sys.stdin.isatty():
            text = click.prompt("Objective", err=True)
        else:
            text = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    if not (text := text.encode(errors="replace").decode().strip()):
        raise click.UsageError('Give an objective, such as: taskthread try "Plan a team offsite"')

    async def command(settings: "Settings") -> int:
        from bot.terminal.session import attempt

        return await attempt(settings, text, files, output)

    sys.exit(_run(command, quiet=True))


def _run(command: Callable[["Settings"], Coroutine[Any, Any, T]], *, quiet: bool) -> T:
    import uvloop

    from bot import logs
    from bot.settings import Settings, SetupError

    try:
        settings = Settings.load()
        logs.configure(settings.secrets, quiet=quiet)
        return uvloop.run(command(settings))
    except SetupError as error:
        click.echo(f"taskthread: {error}", err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
