"""The command line. Each command imports what it needs, so that `--help` is instant."""

import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from bot.settings import Settings

T = TypeVar("T")

STATES = ("working", "paused", "stopped", "answered", "failed", "dismissed")
_NUMBER = click.IntRange(1, 2**31 - 1)
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_of_try = click.option("--try", "of_try", is_flag=True, help="Read the runs of `taskthread try`.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="taskthread-slack")
def main() -> None:
    """BabyAGI for a team's Slack. Settings come from the environment or .env."""


@main.command()
def serve() -> None:
    """Run the bot in Slack until it is interrupted."""

    async def command(settings: "Settings") -> None:
        from bot import process, serve

        await process.until_signalled(serve.start, settings)

    _run(command, quiet=False)


@main.command()
def worker() -> None:
    """Run jobs for a `serve` on the same PostgreSQL, with no connection to Slack."""

    async def command(settings: "Settings") -> None:
        from bot import process, serve

        await process.until_signalled(serve.start_worker, settings)

    _run(command, quiet=False)


@main.command("migrate-to")
@click.argument("url")
def migrate_to(url: str) -> None:
    """Move this installation from SQLite to the empty PostgreSQL database at URL.

    Stop `serve` first. The copy is verified, and the SQLite file is kept.
    """

    async def command(settings: "Settings") -> None:
        from bot.operations.migrate import migrate

        click.echo(migrate(settings, url))

    _run(command, quiet=True)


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


@main.command()
def setup() -> None:
    """Create the Slack app, check your keys and write .env.

    Each key is saved as soon as it passes, and all else in .env is kept. With a pipe for stdin,
    it reads one answer a line.

    Exit status: 0 ready to serve, 1 something is still to do, 2 a wrong setting.
    """
    with _explained():
        from bot.operations.setup import setup

        sys.exit(0 if setup() else 1)


@main.command()
def doctor() -> None:
    """Check each part, and say how to mend what fails.

    It checks Slack, the model, embeddings, Pinecone, the database, the sandbox and each MCP
    server. It makes two small model calls, changes nothing, and works beside `serve`.

    Exit status: 0 nothing failed, 1 something did.
    """
    with _explained():
        from bot.operations.doctor import doctor

        sys.exit(0 if doctor() else 1)


@main.command()
@click.option("--limit", type=_NUMBER, default=20, metavar="N", help="How many; 20 unless given.")
@click.option("--state", type=click.Choice(STATES, case_sensitive=False), help="Only these.")
@click.option("--channel", metavar="ID", help="Only this channel's, such as C0123ABCD.")
@_as_json
@_of_try
def runs(limit: int, state: str | None, channel: str | None, as_json: bool, of_try: bool) -> None:
    """List the latest runs, with their cost."""
    with _explained():
        from bot.operations import history

        found = history.list_runs(_settings(), limit, state, channel, of_try=of_try)
        (history.print_json if as_json else history.print_table)(found)


@main.command()
@click.argument("run", type=_NUMBER)
@_as_json
@_of_try
def show(run: int, as_json: bool, of_try: bool) -> None:
    """Print a run's whole trail.

    RUN is a number from `taskthread runs`. The trail has its model calls, tool calls with their
    arguments and outputs, approvals, steers, results and cost.
    """
    with _explained():
        from bot.operations import history

        found = history.find_run(_settings(), run, of_try=of_try)
        (history.print_json if as_json else history.print_trail)(found)


@main.command()
@click.argument("folder", default=".", type=click.Path(path_type=Path))
def backup(folder: Path) -> None:
    """Copy the database and the runs' files, even while serving.

    The copy becomes FOLDER, or a dated folder inside it if FOLDER exists; the default is the
    current folder. Nothing is overwritten. The copy's path is printed.
    """
    with _explained():
        from bot.operations.backup import backup

        backup(_settings(), folder)


@main.group()
def memory() -> None:
    """Look after the channels' memory."""


@memory.command()
def reindex() -> None:
    """Move memory to Pinecone or back, or rebuild its index.

    Every memory is embedded again, into Pinecone if PINECONE_API_KEY is set and otherwise into the
    embedded store. Then each channel is searched, as a check. Stop `serve` first.
    """

    async def command(settings: "Settings") -> None:
        from bot.operations.reindex import reindex

        await reindex(settings)

    _run(command, quiet=True)


def _run(command: Callable[["Settings"], Coroutine[Any, Any, T]], *, quiet: bool) -> T:
    import uvloop

    from agents.model import prices
    from bot import garbage

    garbage.put_off()
    with _explained():
        settings = _settings(quiet=quiet)
        if not settings.uses_local_model:
            prices.begin(settings.model, settings.openai_url)  # while the command is imported
        return uvloop.run(command(settings))


def _settings(*, quiet: bool = True) -> "Settings":
    from bot import logs
    from bot.settings import Settings

    settings = Settings.load()
    logs.configure(settings.secrets, quiet=quiet)
    return settings


@contextmanager
def _explained() -> Iterator[None]:
    from bot.settings import SetupError

    try:
        yield
    except SetupError as error:
        click.echo(f"taskthread: {error}", err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
