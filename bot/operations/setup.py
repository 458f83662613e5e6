"""`taskthread setup`: asks for each key, checks it, and saves it at once."""

import asyncio
import getpass
import os
import sys
from collections.abc import Callable, Sequence

import click
import uvloop

from bot import logs
from bot.operations import env_file, manifest
from bot.operations.checks import memory, model, slack
from bot.operations.checks.finding import Check, Finding, report
from bot.settings import ENV_FILE, LOCAL, Settings, SetupError, clean, given_values

BOT, APP = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
OPENAI, SERVER, PINECONE = "OPENAI_API_KEY", "OPENAI_BASE_URL", "PINECONE_API_KEY"
MODEL, EMBEDDER = "TASKTHREAD_MODEL", "TASKTHREAD_EMBEDDING_MODEL"
KEYS = (BOT, APP, OPENAI, PINECONE)

Values = dict[str, str]
Checks = Callable[[Settings], Sequence[Check]]


def setup() -> bool:
    """Whether the bot can now be started."""
    logs.silence()
    walk = _Walk(given_values())
    env_file.update(ENV_FILE, {})  # a folder that cannot be written shows before any key is made
    click.echo(f"Each key is hidden as you paste it, checked, and saved in {ENV_FILE.absolute()}.")
    _heading("1. Create the Slack app, unless you have: open this link and pick your workspace.")
    click.echo(f"\n{manifest.app_link()}")
    _heading(f"2. On the app's page: {slack.BOT_TOKEN_PLACE}.")
    works = {BOT: walk.key(BOT, lambda settings: [slack.bot_token(settings)])}
    _heading(f"3. On the same page: {slack.APP_TOKEN_PLACE}.")
    works[APP] = walk.key(APP, lambda settings: [slack.app_token(settings)]) or (
        bool(walk.values.get("SLACK_SIGNING_SECRET")) and not walk.values.get(APP)  # HTTP mode
    )
    _heading(f"4. Paste a key for {walk.server}.")
    click.echo("Or give a compatible server's URL instead, or “local” for the small local model.")
    works["the model"] = walk.model()
    if works["the model"]:
        works["embeddings"] = walk.embedder()
    _heading("5. Optional: paste a Pinecone key. Without one, memory stays in the database.")
    works[PINECONE] = walk.key(PINECONE, memory.pinecone_alone) or not walk.values.get(PINECONE)
    if lacking := [name for name, good in works.items() if not good]:
        _heading(f"Still to do: {', '.join(lacking)}. Run `taskthread setup` again to go on.")
    else:
        _heading("Done. Run `taskthread serve`, then type /invite @Taskthread in a channel.")
    return not lacking


class _Walk:
    def __init__(self, values: Values) -> None:
        self.values = values
        self._failures: list[str] = []  # of the last checks
        self._settings({})  # with a server's address in doubt, no key must go anywhere

    @property
    def server(self) -> str:
        return self._settings({}).openai_url or "OpenAI (https://platform.openai.com/api-keys)"

    def key(self, name: str, checks: Checks) -> bool:
        return self._until_good(
            name,
            bool(self.values.get(name)),
            lambda key: self._try({name: key} if key else {}, name, checks),
        )

    def model(self) -> bool:
        has_one = self.values.get(MODEL) == LOCAL or any(map(self.values.get, (OPENAI, SERVER)))
        return self._until_good(OPENAI, has_one, self._try_model)

    def embedder(self) -> bool:
        change: Values = {}
        while not self._try(change, OPENAI, memory.embeddings_alone):
            if not (name := _ask(f"{EMBEDDER}, or “local” (Enter skips)", hidden=False)):
                return False
            change = {EMBEDDER: name}
        return True

    def _until_good(self, name: str, has_one: bool, attempt: Callable[[str], bool]) -> bool:
        """`attempt` takes an answer, or nothing for what is set already."""
        while True:
            answer = _ask(f"{name} (Enter {'keeps what is set' if has_one else 'skips'})")
            if not (answer or has_one):
                return False
            if attempt(answer):
                return True
            has_one = has_one and bool(answer)

    def _try_model(self, answer: str) -> bool:
        change = {OPENAI: answer} if answer else {}
        if answer.casefold() == LOCAL:
            change = {MODEL: LOCAL}
        elif "://" in answer:
            # A key that is set belongs to another server, and must not be sent to this one.
            change = {SERVER: answer, OPENAI: _ask("Its key (Enter if it needs none)")}
            if name := _ask(f"{MODEL}, the model's name there", hidden=False):
                change[MODEL] = name
        if answer and MODEL not in change and self.values.get(MODEL) == LOCAL:
            change[MODEL] = ""
        while not self._try(change, OPENAI, model.checks):
            if not any(MODEL in failure for failure in self._failures):
                return False
            if not (name := _ask(f"Another {MODEL} (Enter goes back)", hidden=False)):
                return False
            change[MODEL] = name
        return True

    def _try(self, change: Values, key: str, checks: Checks) -> bool:
        """Saves the change if it passes."""
        try:
            settings = self._settings({key: self.values.get(key, ""), **change})
            findings, secrets = uvloop.run(_findings(checks, settings)), settings.secrets
        except SetupError as error:
            findings, secrets = {Finding("FAIL", str(error)): "Settings"}, []
        for finding, subject in findings.items():
            report(subject, finding, secrets)
        self._failures = [finding.text for finding in findings if finding.failed]
        if change and not self._failures:
            self._save(change)
        return not self._failures

    def _save(self, change: Values) -> None:
        env_file.update(ENV_FILE, change)
        self.values |= change
        for name, value in change.items():
            if clean(os.environ.get(name, "")) not in ("", value):
                text = f"{name} in the environment overrides {ENV_FILE}. Run: unset {name}"
                report("Settings", Finding("note", text))

    def _settings(self, change: Values) -> Settings:
        """Without the malformed keys, such as placeholders, that other steps will replace."""
        sound = {n: v for n, v in self.values.items() if n not in KEYS or _well_formed(n, v)}
        return Settings.parse(sound | change)


def _well_formed(name: str, value: str) -> bool:
    try:
        Settings.parse({name: value})
    except SetupError:
        return False
    return True


async def _findings(checks: Checks, settings: Settings) -> dict[Finding, str]:
    """With its subject, and once even if two checks find the same."""
    made = checks(settings)
    findings = await asyncio.gather(*(check.finding() for check in made))
    return {finding: check.subject for finding, check in zip(findings, made, strict=True)}


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _ask(question: str, *, hidden: bool = True) -> str:
    """The end of the input counts as Enter."""
    try:
        if sys.stdin.isatty():
            answer = (getpass.getpass if hidden else input)(f"{question}: ")
        else:  # getpass would read the terminal, and not the pipe
            click.echo(f"{question}: ")
            answer = sys.stdin.buffer.readline().decode(errors="replace")
    except EOFError:
        click.echo()
        return ""
    return clean(answer)
