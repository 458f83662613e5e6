"""The product among its stand-ins, and the words that end-to-end tests are written in."""

import asyncio
import contextlib
import logging
import os
import re
import shlex
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import structlog
import yaml

from bot import logs, serve
from bot.settings import Settings
from tests.standins.openai import OpenAI
from tests.standins.pinecone import Pinecone
from tests.standins.script import Script, Task, unscripted
from tests.standins.slack import APP_TOKEN, BOT, BOT_TOKEN, Slack
from tests.standins.slack_rules import shown

PROJECT = Path(__file__).parent.parent
MANIFEST = yaml.safe_load((PROJECT / "manifest.yml").read_text())
OPENAI_KEY, PINECONE_KEY = "sk-test-openai-key", "test-pinecone-key"
HARMLESS = {"thread_not_found", "message_not_found"}  # how the bot learns of a deletion


async def until(condition, what="the condition holds", seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s: {what}"
        await asyncio.sleep(0.005)
    return value


class HoldingOpenAI(OpenAI):
    """Keeps a call open for as long as its script holds the call's label."""

    def __init__(self, scripts):
        super().__init__(self._answer)
        self.scripts = scripts

    def _script(self, call):
        found = re.search(r"OBJ(\d+)XZ", call.text)
        return found and self.scripts.get(int(found[1]))

    def _answer(self, call):
        script = self._script(call)
        return script.reply(call) if script else unscripted(call)

    async def _write(self, request, call, *reply):
        if script := self._script(call):
            await until(lambda: call.label not in script.held, "a release", float("inf"))
        return await super()._write(request, call, *reply)


@dataclass
class Run:
    """One objective, as the people in its thread and the model see it."""

    slack: Slack
    script: Script
    channel: str
    ts: str

    @property
    def replies(self):
        return [m for m in self.slack.threads[self.channel, self.ts] if m.get("bot_id") == BOT]

    @property
    def card(self):
        return shown(self.replies[0]) if self.replies else ""

    @property
    def text(self):
        """All that the bot has said, the card aside."""
        return "\n".join(map(shown, self.replies[1:]))

    @property
    def files(self):
        files = [file for message in self.replies for file in message.get("files", [])]
        return {file["name"]: self.slack.contents[file["id"]] for file in files}

    @property
    def prompts(self):
        return "\n".join(call.text for call in self.script.calls)

    def posts(self, kind, key):
        return [m for m in self.replies[1:] if self.script.mark(kind, key) in shown(m)]

    def outputs(self, key):
        return self.script.calls_for(key)[-1].outputs

    def hold(self, *labels):
        """A label is a task's key, or "plan"."""
        self.script.held.update(labels)

    def release(self, *labels):
        self.script.held.difference_update(labels or set(self.script.held))

    def reply(self, text, user="U1", **fields):
        return self.slack.say(text, self.channel, user, thread_ts=self.ts, **fields)

    def steering(self, steer):
        """The text that makes the model carry out `steer`."""
        self.script.steers.append(steer)
        return f"Change of plan {self.script.mark('STEER', len(self.script.steers) - 1)}"

    def steer(self, steer, user="U1"):
        return self.reply(self.steering(steer), user)

    async def click(self, label, user="U1"):
        await until(lambda: self.slack.button(label, self.channel, self.ts), f"a {label} button")
        self.slack.click(label, self.channel, self.ts, user)

    async def working_on(self, label, times=1):
        await until(lambda: len(self.script.calls_for(label)) >= times, f"call {times} of {label}")
        return self.script.calls_for(label)[-1]

    async def says(self, words, times=1):
        def found():
            return [m for m in self.replies[1:] if words in shown(m)][times - 1 :]

        return shown((await until(found, f"the bot says {words!r}"))[0])

    async def shows(self, words):
        await until(lambda: self.card and words in self.card, f"the card shows {words!r}")

    async def posted(self, key):
        return await self.says(self.script.mark("RES", key))

    async def answered(self):
        return await self.says(self.script.mark("ANS", len(self.script.steers)))

    def assert_posted_once(self, *keys):
        for key in keys or [task.key for task in self.script.tasks]:
            assert len(self.posts("RES", key)) == 1, f"the result of {key} is not there just once"


class World:
    """`start` runs the product in this process, which is quick; `spawn` runs the command."""

    def __init__(self, folder, database_url=""):
        self.database_url = database_url
        self.folder = folder
        self.scripts = {}
        self.slack = Slack(MANIFEST)
        self.openai = HoldingOpenAI(self.scripts)
        self.pinecone = Pinecone()
        self.processes = []
        self.expected_refusals = set(HARMLESS)
        self._log = folder / "product.log"
        self._log.touch()
        self._product = contextlib.AsyncExitStack()

    @contextlib.asynccontextmanager
    async def opened(self):
        async with contextlib.AsyncExitStack() as stack:
            for server in (self.slack, self.openai, self.pinecone):
                await server.open()
                stack.push_async_callback(server.close)
            stack.callback(self._restore_logging, logging.root.handlers[:], logging.root.level)
            stack.push_async_callback(self.kill)
            stack.push_async_callback(self.stop)
            yield self

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def environment(self, pinecone=False, **settings):
        """`max_tasks=5` sets TASKTHREAD_MAX_TASKS. An upper-case name is taken as it is."""
        env = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        env |= {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "SLACK_API_URL": f"{self.slack.url}/api/",
            "OPENAI_API_KEY": OPENAI_KEY,
            "OPENAI_BASE_URL": f"{self.openai.url}/v1",
        }
        if pinecone:
            env |= {"PINECONE_API_KEY": PINECONE_KEY, "PINECONE_CONTROLLER_HOST": self.pinecone.url}
        usual = {"model": "gpt-4o", "data_dir": self.folder / "data", "monitor_address": "off"}
        settings = {**usual, "database_url": self.database_url, **settings}
        for name, value in settings.items():
            env[name if name.isupper() else f"TASKTHREAD_{name.upper()}"] = str(value)
        return env

    async def start(self, **given):
        settings = Settings.load(self.environment(**given), self.folder / ".env")
        self._log_to_file(settings)
        before = self.slack.connections
        await serve.start(settings, self._product)
        if settings.app_token:
            await until(lambda: self.slack.connections > before, "the product connects")

    async def stop(self):
        """What SIGTERM does, to the product that `start` started."""
        await self._product.aclose()

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)

    async def launch(self, *arguments, env=None, **options):
        """Runs the command. Its output goes to `log` unless `options` send it elsewhere."""
        env = env or self.environment()
        if not (command := shlex.split(os.environ.get("TEST_COMMAND", ""))):
            command = [str(Path(sys.executable).with_name("taskthread"))]
            env = {**env, "PYTHONPATH": str(PROJECT)}
        with self._log.open("ab") as log:
            options = {"stdin": asyncio.subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
            process = await asyncio.create_subprocess_exec(
                *command, *arguments, env=env, cwd=self.folder, start_new_session=True, **options
            )
        self.processes.append(process)
        return process

    async def spawn(self, **settings):
        """Runs `taskthread serve` as a process, and waits until it has connected."""
        before = self.slack.connections
        process = await self.launch("serve", env=self.environment(**settings))
        await until(lambda: self.slack.connections > before or process.returncode is not None,
                    "the product connects", 60)  # fmt: skip
        assert process.returncode is None, f"the product exited with {process.returncode}"
        return process

    async def kill(self):
        """kill -9 every process that was launched."""
        for process in self.processes:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()

    def script(self, tasks=(), **fields):
        script = tasks if isinstance(tasks, Script) else Script(list(tasks), **fields)
        self.scripts[script.number] = script
        return script

    def post(self, script=(), text="Look into this", channel="C1", **fields):
        """Posts an objective. `script` is a Script or a list of tasks."""
        script = self.script(script)
        ts = self.slack.say(f"{text} {script.mark('OBJ')}", channel, **fields)
        return Run(self.slack, script, channel, fields.get("thread_ts", ts))

    async def under_way(self, **fields):
        """A run whose task `a` is held open, and whose task `b` needs it."""
        run = self.post([Task("a", held=True), Task("b", needs=("a",))], **fields)
        await run.working_on("a")
        await run.shows("")
        return run

    async def settle(self):
        """A barrier: all events so far are acknowledged, and a later objective is answered."""
        await until(lambda: not self.slack.unacknowledged, "every event is acknowledged")
        await self.post(channel=f"DSETTLE{len(self.scripts)}").answered()

    def assert_well_behaved(self):
        refused = [r for r in self.slack.refusals if r[1] not in self.expected_refusals]
        assert not refused + self.pinecone.refusals, "a service refused a request"
        output = self.log + repr(self.slack.calls) + "".join(c.text for c in self.openai.calls)
        keys = (BOT_TOKEN, APP_TOKEN, OPENAI_KEY, PINECONE_KEY)
        assert not any(key in output for key in keys), "a key was printed"

    def _log_to_file(self, settings):
        for handler in logging.root.handlers[:]:
            logging.root.removeHandler(handler)  # or `configure` would close pytest's own
        logs.configure(settings.secrets, quiet=False)
        structlog.configure(cache_logger_on_first_use=False)
        handler = logging.FileHandler(self._log)
        handler.setFormatter(logging.root.handlers[0].formatter)
        logging.root.handlers = [handler]
        self._product.callback(handler.close)

    @staticmethod
    def _restore_logging(handlers, level):
        structlog.reset_defaults()
        logging.root.handlers = handlers
        logging.root.setLevel(level)
