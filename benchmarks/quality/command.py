"""The command line."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from agents.model.errors import ModelError
from agents.model.local import LocalModelError
from agents.tools.sandbox.caps import Caps
from agents.tools.sandbox.find import HOW_TO_GET_ONE, find_sandbox
from benchmarks.quality import baselines, objective, results, taskthread
from benchmarks.quality.checks import solves
from benchmarks.quality.objective import Arm, Objective
from bot import logs
from bot.settings import Settings, SetupError

ARMS: dict[str, Callable[[Settings, float], AbstractAsyncContextManager[Arm]]] = {
    "plain": partial(baselines.open_arm, baselines.plain),
    "babyagi": partial(baselines.open_arm, baselines.babyagi),
    "taskthread": taskthread.open_arm,
}
OBJECTIVES = objective.load()


def _labels(objective: Objective) -> set[str]:
    return {objective.name, objective.kind, "held-out" if objective.held_out else "tuning"}


@click.command(context_settings={"show_default": True})
@click.option("--arm", "arms", multiple=True, type=click.Choice(ARMS), default=list(ARMS))
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(sorted(set().union(*map(_labels, OBJECTIVES)))),
    metavar="NAME",
    help="An objective, a kind, `tuning` or `held-out`. May be given more than once.",
)
@click.option("--seconds", default=180.0, help="An objective that takes longer is unsolved.")
@click.option(
    "--results",
    "file",
    default="quality.jsonl",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Each attempt is added to this file. Those that it holds are not made again.",
)
def main(arms: Sequence[str], only: Sequence[str], seconds: float, file: Path) -> None:
    """Measure the model that Taskthread's settings name, and print the tables."""
    chosen = [each for each in OBJECTIVES if not only or _labels(each) & set(only)]
    try:
        settings = Settings.load()
        logs.configure(settings.secrets, quiet=True)
        click.echo(asyncio.run(measure(settings, arms, chosen, seconds, file)))
    except (SetupError, LocalModelError, ModelError, OSError) as error:
        raise click.ClickException(str(error)) from None


async def measure(
    settings: Settings, arms: Sequence[str], chosen: Sequence[Objective], seconds: float, file: Path
) -> str:
    with TemporaryDirectory() as folder:
        if not (sandbox := await find_sandbox(Path(folder), caps=Caps(seconds=30))):
            raise SetupError(f"The model's code is only run in a sandbox. {HOW_TO_GET_ONE}")
    model = settings.local_model if settings.uses_local_model else settings.model
    for name in arms:
        done = {result.name for result in results.read(file, model) if result.arm == name}
        if not (left := [each for each in chosen if each.name not in done]):
            continue
        async with ARMS[name](settings, seconds) as arm:
            for each in left:
                attempt = await arm(each)
                solved = await solves(attempt, each, sandbox)
                first = (
                    attempt.first
                    and each.first
                    and await solves(attempt.first, each.first, sandbox)
                )
                about = (model, name, each.name, each.kind, each.held_out)
                results.append(file, results.Result(*about, solved, bool(first), attempt))
                verdict = "solved" if solved else "unsolved"
                click.echo(f"{name} {each.name}: {verdict} in {attempt.seconds:.0f} s", err=True)
    return results.report(results.read(file, model))
