"""`settings`: a channel's mode, and its caps within the operator's."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any

from agents.runs.channels import Channel
from agents.runs.run import Limits, Refused
from handlers.commands.command import Asked, Subcommand
from handlers.layout import Figures
from handlers.modes import Modes
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team

LEAST_MICROS, LEAST_TOKENS = 10_000, 1_000
_MODE = re.compile(r"(?:mode )?(?:(mentions?(?: only)?)|all(?: posts)?|every(?: post|thing)?)")
_CAP = re.compile(
    r"(?:max )?(?:(?P<tasks>tasks?)|(?P<usd>usd|dollars?)|(?P<tokens>tokens?)|spend|budget|cap)"
    r"(?: cap)? (?:to )?(?:default|reset|(?P<sign>\$ ?)?"
    r"(?P<number>[1-9]\d{0,2}(?:,\d{3}){1,3}|\d{0,12}\.?\d{1,6})(?P<scale>[km])?"
    r"(?: (?P<unit>tokens))?)"
)


class SettingsCommand:
    def __init__(self, team: Team, modes: Modes, limits: Limits, figures: Figures) -> None:
        self._team = team
        self._modes = modes
        self._limits = limits
        self._caps = figures.caps
        self._amount = figures.amount

    def entry(self) -> Subcommand:
        summary = "Show or change this channel's mode and caps."
        return Subcommand("settings", "settings [mode|tasks|spend VALUE]", summary, self._respond)

    async def _respond(self, asked: Asked) -> Json:
        old = await self._modes.of(asked.channel)
        if not asked.text:
            return {"text": "\n".join([*self._describe(old), self._how()])}
        changes = self._changes(asked.text)
        new = await self._modes.change(old.id, lambda known: self._changed(known, changes))
        news = " ".join(line for line in self._describe(new) if line not in self._describe(old))
        if not news:
            return {"text": "That is how it is set already."}
        if "mentions_only" not in changes:
            news += " This holds for runs that start from now on."
        try:
            text = f"<@{asked.user}> changed this channel's settings. {news}"
            await self._team.slack.post(asked.channel, text=text)
        except (SlackRefused, SlackUnsure):
            return {"text": f"Changed, but I may have failed to tell the channel. {news}"}
        return {"text": "Changed, and announced in the channel."}

    def _changed(self, old: Channel, changes: dict[str, Any]) -> Channel:
        new = replace(old, **changes)
        switched = new.mentions_only != old.mentions_only
        return replace(new, mode_at=self._team.me.now()) if switched else new

    def _changes(self, text: str) -> dict[str, Any]:
        words = " ".join(re.sub(r"[=:_`]|(?<=[a-z])-(?=[a-z])", " ", text.casefold()).split())
        words = words.removeprefix("set ").rstrip(".!")
        if mode := _MODE.fullmatch(words):
            return {"mentions_only": bool(mode[1]), "chosen": True}
        if not (cap := _CAP.fullmatch(words)):
            raise Refused(f"I did not understand that, and have changed nothing. {self._how()}")
        name = "task_cap" if cap["tasks"] else "spend_cap"
        if not cap["number"]:
            return {name: None}
        scale = {"k": 10**3, "m": 10**6}.get(cap["scale"], 1)
        number = Decimal(cap["number"].replace(",", "")) * scale
        return {name: self._tasks(number) if cap["tasks"] else self._spend(number, cap)}

    def _tasks(self, number: Decimal) -> int:
        if number % 1 or not 1 <= number <= self._limits.max_tasks:
            raise Refused(
                f"The task cap must be a whole number from 1 to {self._limits.max_tasks}. Only "
                "whoever runs me can allow more, with TASKTHREAD_MAX_TASKS."
            )
        return int(number)

    def _spend(self, number: Decimal, cap: re.Match[str]) -> int:
        if self._caps.price:
            amount, least, setting = int(number * 10**6), LEAST_MICROS, "TASKTHREAD_MAX_USD"
            wrong_unit = cap["tokens"] or cap["unit"]
        else:
            amount, least, setting = int(number), LEAST_TOKENS, "TASKTHREAD_MAX_TOKENS"
            wrong_unit = cap["usd"] or cap["sign"]
        if wrong_unit or not least <= amount <= self._caps.run:
            raise Refused(
                f"The spending cap must be from {self._amount(least)} to "
                f"{self._amount(self._caps.run)}. Only whoever runs me can allow more, with "
                f"{setting}."
            )
        return amount

    def _describe(self, channel: Channel) -> list[str]:
        most, spend = self._limits.max_tasks, self._amount(self._caps.allowance(channel.spend_cap))
        takes = "only posts that mention me are objectives"
        mode = (
            f"mentions ({takes})" if channel.mentions_only else "all (every post is an objective)"
        )
        return [
            f"*Mode:* {mode}.",
            f"*Tasks for a run:* {min(channel.task_cap or most, most)} (at most {most}).",
            f"*Spend for a run:* {spend} (at most {self._amount(self._caps.run)}).",
        ]

    def _how(self) -> str:
        spend = "0.50" if self._caps.price else "50000"
        return (
            "To change one: `/taskthread settings mode mentions` (or `all`), `/taskthread settings "
            f"tasks 10` or `/taskthread settings spend {spend}`. A cap of `default` is the highest."
        )
