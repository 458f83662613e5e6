"""Finds who answers a word of `/taskthread` or a private button, and gets the reply back."""

import asyncio
import contextlib
from collections.abc import Coroutine

import aiohttp
import structlog
from slack_bolt.async_app import AsyncAck, AsyncRespond

from agents.background import Background
from agents.runs.database import StorageError
from agents.runs.run import Refused
from handlers.commands.command import Asked, Press, Subcommand
from handlers.inert import escape
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team

log = structlog.get_logger()

ACK_SECONDS = 2  # Slack waits for three
NOT_HERE = (
    "I am not in this conversation. Invite me with `/invite @Taskthread`, or use the command in "
    "your direct messages with me."
)
FAILED = "Something went wrong on my side, so that may not be done. Please try again in a moment."


class Commands:
    def __init__(self, team: Team) -> None:
        self._team = team
        self._words: dict[str, Subcommand] = {}
        self._presses: dict[str, Press] = {}
        self._tasks = Background()
        self.add(Subcommand("help", "help", "Show this list.", self._help, anywhere=True))

    def add(self, *entries: Subcommand | Press) -> None:
        for entry in entries:
            if isinstance(entry, Press):
                self._presses[entry.action_id] = entry
            else:
                self._words[entry.word] = entry

    def has_button(self, body: Json) -> bool:
        return body["actions"][0]["action_id"] in self._presses

    async def close(self) -> None:
        await self._tasks.close()

    async def on_command(self, body: Json, ack: AsyncAck, respond: AsyncRespond) -> None:
        work = self._tasks.start(_reply(self._command(body)))
        done, _ = await asyncio.wait([work], timeout=ACK_SECONDS)
        if done:
            await ack(work.result())
        else:
            self._tasks.start(_send(work, respond))
            await ack()

    async def follow(
        self, work: Coroutine[None, None, Json], ack: AsyncAck, respond: AsyncRespond
    ) -> None:
        """For what cannot be answered in its acknowledgement. An empty reply is not sent."""
        sending = self._tasks.start(_send(self._tasks.start(_reply(work)), respond))
        await asyncio.wait([sending], timeout=ACK_SECONDS)
        await ack()

    async def press(self, body: Json) -> Json:
        action, user = body["actions"][0], body["user"]["id"]
        await self._team.require_member(user)
        asked = Asked((body.get("channel") or {}).get("id", ""), user, action.get("value", ""))
        reply = await self._presses[action["action_id"]].respond(asked)
        return {**reply, "replace_original": True}

    async def _command(self, body: Json) -> Json:
        word, *rest = body.get("text", "").split(maxsplit=1) or ["help"]
        asked = Asked(body["channel_id"], body["user_id"], "".join(rest).strip())
        command = self._words.get(word.casefold().strip("`*_.,:!?"))
        if not (command and command.anyone):
            await self._team.require_member(asked.user)
        if command is None:
            return await self._help(asked, f"I do not know “{escape(word[:50])}”. ")
        if not command.anywhere and not await self._team.has_bot(asked.channel):
            raise Refused(NOT_HERE)
        return await command.respond(asked)

    async def _help(self, asked: Asked, opening: str = "") -> Json:
        lines = [f"`/taskthread {c.usage}`  {c.summary}" for c in self._words.values()]
        start = "To start a run, post an objective in a channel that I am in, or message me."
        return {"text": "\n".join([opening + start, *lines])}


async def _reply(work: Coroutine[None, None, Json]) -> Json:
    try:
        return await work
    except Refused as refusal:
        return {"text": str(refusal)}
    except Exception as error:
        expected = isinstance(error, SlackRefused | SlackUnsure | StorageError)
        log.error("a command failed", error=repr(error), exc_info=not expected)
        return {"text": FAILED}


async def _send(work: asyncio.Task[Json], respond: AsyncRespond) -> None:
    if (reply := await work) and respond.response_url:
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            await respond({"response_type": "ephemeral", "replace_original": False, **reply})
