"""Seeing and correcting a channel's memory: `memory`, `skills`, `tools`, `remember`, `forget`."""

import json
import time
from dataclasses import replace
from functools import partial

from agents.memory import entries, forgetting, keeping
from agents.memory.entries import Draft, Kind, Recollection
from agents.memory.memory import Memory
from agents.memory.ranking import Shelf
from agents.runs.database import Database
from agents.runs.run import Refused
from handlers import text
from handlers.commands import memory_views as views
from handlers.commands.command import Asked, Press, Subcommand
from handlers.commands.memory_views import PAGE, View
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team

MOST_MATCHES = 60
QUERY_LENGTH = 150
_KINDS = {
    "memory": (Kind.NOTE, Kind.RESULT, Kind.ANSWER),
    "skills": (Kind.SKILL,),
    "tools": (Kind.TOOL,),
}
HOW_TO_FORGET = (
    "Nothing was forgotten. `/taskthread forget everything confirm` erases this channel's results, "
    "answers, skills, tools and notes from my memory, for good. To forget one of them, find it "
    "with `/taskthread memory`, `skills` or `tools`."
)


class MemoryCommands:
    def __init__(self, team: Team, database: Database, memory: Memory) -> None:
        self._team = team
        self._database = database
        self._memory = memory

    def entries(self) -> tuple[Subcommand | Press, ...]:
        return (
            self._lister("memory", "List or search this channel's notes, results and answers."),
            self._lister("skills", "List the skills learned in this channel."),
            self._lister("tools", "List the tools saved in this channel."),
            Subcommand(
                "remember", "remember TEXT", "Add a note that every run here gets.", self._remember
            ),
            Subcommand(
                "forget", "forget everything confirm", "Erase this channel's memory.", self._wipe
            ),
            Press(views.FORGET, self._forget),
            Press(views.TURN, self._turn),
        )

    def _lister(self, word: str, summary: str) -> Subcommand:
        async def respond(asked: Asked) -> Json:
            query = await text.plain(self._team, asked.text)
            if len(query) > QUERY_LENGTH:
                raise Refused(f"Please search with {QUERY_LENGTH} characters at most.")
            return await self._page(asked, View(word, query))

        return Subcommand(word, f"{word} [QUERY]", summary, respond)

    async def _turn(self, asked: Asked) -> Json:
        return await self._page(asked, View(*json.loads(asked.text)))

    async def _forget(self, asked: Asked) -> Json:
        id, *view = json.loads(asked.text)
        channel = self._team.me.key(asked.channel)
        gone = await self._database.run(lambda c: forgetting.forget_entry(c, channel, id))
        news = (
            f"Forgotten: {views.heading(gone)}" if gone else "This channel has no such entry now."
        )
        return await self._page(asked, View(*view), news)

    async def _page(self, asked: Asked, view: View, news: str = "") -> Json:
        channel, kinds = self._team.me.key(asked.channel), _KINDS[view.word]
        if view.query:
            found, complete = await self._matches(channel, kinds, view.query)
            news = news if complete else f"{news}\nOnly exact words can be searched just now."
        else:
            listing = partial(entries.listing, channel=channel, kinds=kinds)
            found = await self._database.run(partial(listing, least=view.start + PAGE + 1))
        if view.start >= len(found):
            view = replace(view, start=max(0, len(found) - PAGE))
        return views.page(view, found, news.strip(), self._team.me)

    async def _matches(
        self, channel: str, kinds: tuple[Kind, ...], query: str
    ) -> tuple[list[Recollection], bool]:
        """Those with the words, then those near in meaning; and whether both could be searched."""
        near = await self._memory.search(channel, query, Shelf(kinds, PAGE))
        found = await entries.containing(self._database, channel, kinds, query, MOST_MATCHES)
        found += await self._database.run(lambda c: entries.by_id(c, near))
        return entries.current(found), near is not None

    async def _remember(self, asked: Asked) -> Json:
        """Announced first, so that no note ever steers a channel's runs in secret."""
        channel, words = self._team.me.key(asked.channel), await text.plain(self._team, asked.text)
        if not words:
            raise Refused("What should I remember? Try `/taskthread remember Prices are in euros.`")
        await self._database.run(lambda c: keeping.check_note(c, channel, words))
        author = await self._team.name(asked.user)
        news = f"{author} added a note that every run in this channel gets:\n{words}"
        if not (ts := await self._announce(asked, "A standing note was added.", news)):
            raise Refused(
                "I could not announce the note in this channel, so I have not kept it. "
                "Check that I may post here, and try again."
            )
        note = Draft(Kind.NOTE, "", words, ts, {"author": author})
        await self._database.run(lambda c: keeping.add_note(c, channel, note, time.time()))
        return {"text": "Noted. `/taskthread memory` lists it, with a button to forget it."}

    async def _wipe(self, asked: Asked) -> Json:
        if asked.text.casefold().strip("`. ").split() != ["everything", "confirm"]:
            raise Refused(HOW_TO_FORGET)
        channel, author = self._team.me.key(asked.channel), await self._team.name(asked.user)
        await forgetting.forget_channel(self._database, channel)
        news = f"{author} erased my memory of this channel: results, answers, skills, tools, notes."
        told = await self._announce(asked, "This channel's memory was erased.", news)
        unsaid = "" if told else " I could not announce that here, so please tell the others."
        return {"text": f"I have forgotten everything from this channel.{unsaid}"}

    async def _announce(self, asked: Asked, summary: str, news: str) -> str | None:
        blocks = views.announcement(news, asked.user, self._team.me)
        try:
            posted = await self._team.slack.post(
                asked.channel, urgent=True, text=summary, blocks=blocks
            )
        except (SlackRefused, SlackUnsure):
            return None
        return str(posted["ts"])
