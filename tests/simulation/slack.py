"""The stand-in workspace, behind a network that delays, repeats and loses things."""

import asyncio
import json

from handlers import slack
from tests.standins.slack_methods import Methods
from tests.standins.slack_rules import Refusal
from tests.standins.slack_workspace import BOT_USER

RETRY_SECONDS = (1, 20)


def _copy(value):
    return json.loads(json.dumps(value))


class Workspace(Methods):
    def __init__(self, world):
        super().__init__(None)
        del self.channels["C2"]
        self._world = world
        self.on_ack = lambda: None  # for the event of the action being taken
        self.in_flight = set()

    def _send(self, kind, payload):
        event = payload.get("event", {})
        if event.get("message", event).get("user") == BOT_USER:
            return  # the bot ignores its own messages, and they would double a schedule's time
        world = self._world
        # Slack never repeats a press; the person sees that it failed.
        retries = RETRY_SECONDS if event else ()
        for _ in range(1 + world.fails("event repeated", 1)):
            seconds = world.rng.uniform(0, 8) if world.fails("event late", 1.5) else 0.01
            self._later(seconds, _copy(payload), self.on_ack, retries)

    def _later(self, seconds, payload, on_ack, retries):
        self.in_flight.add(ticket := object())
        self._world.after(seconds, self._offer, ticket, payload, on_ack, retries)

    def _offer(self, ticket, payload, on_ack, retries):
        process, acknowledged = self._world.process, []

        async def deliver():
            if await process.acknowledges(_copy(payload)):
                acknowledged.append(True)
                on_ack()

        def give_up():
            self.in_flight.remove(ticket)
            if retries and not acknowledged:
                self._later(retries[0], payload, on_ack, retries[1:])

        if process.bolt:
            process.spawn(deliver)
        self._world.after(3, give_up)


class Line(slack.Slack):
    """The bot's paced client, with the wire replaced."""

    def __init__(self, process):
        super().__init__(None, "xoxb-simulation", "http://127.0.0.1/")
        self._process = process

    async def _send(self, method, arguments):
        world = self._process.world
        await self._travel()
        if world.fails("Slack 429", 0.2):
            raise slack._Limited(1)
        if world.fails("Slack 5xx", 0.4):
            raise slack.SlackUnsure("service_unavailable")
        given = _copy({name: value for name, value in arguments.items() if value is not None})
        try:
            answer = _copy(getattr(world.slack, "api_" + method.replace(".", "_"))(given))
        except Refusal as refusal:
            raise slack.SlackRefused(str(refusal)) from None
        if method == "chat.postMessage":
            world.tell(f"bot posts in {given.get('thread_ts')}: {given['text'][:60]!r}")
            world.promise.posted(answer["message"])
            world.crashes("between a post and its record", 4)
        await self._travel()
        if world.fails("Slack outcome unknown", 0.6):
            raise slack.SlackUnsure("TimeoutError")
        return answer

    async def _travel(self):
        if not self._process.alive:
            raise asyncio.CancelledError
        await asyncio.sleep(self._process.world.rng.choice((0.01, 0.05, 0.4)))
        if not self._process.alive:
            raise asyncio.CancelledError
