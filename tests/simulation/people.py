"""What people do in the workspace, and what they may expect of it."""

import re
import time
from dataclasses import dataclass, field
from functools import partial

from tests.standins.slack_rules import shown
from tests.standins.slack_workspace import BOT_USER

CHANNEL = "C1"
ACTIONS = (
    *["steer"] * 4,
    *["resume"] * 2,
    *["press"] * 3,
    *("stop", "react", "pause", "status", "wrap up", "edit", "delete", "objective"),
)
BUTTONS = ("Stop", "Pause", "Resume", "Continue", "Wrap up", "Deny", "Approve")


@dataclass
class Thread:
    ts: str
    steers: list = field(default_factory=list)
    asked_at: float = 0  # the last action that may call for a model
    stopped_at: float = 0  # the last stop that the bot has acknowledged, or must find

    @property
    def stopped(self):
        return self.stopped_at > self.asked_at


class People:
    def __init__(self, world):
        self._world, self._slack = world, world.slack
        self.threads = []
        self.approved = set()

    def act(self):
        world, slack = self._world, self._slack
        action = world.rng.choice(ACTIONS) if self.threads else "objective"
        world.counts["actions"] += 1
        slack.on_ack = lambda: None
        if action == "objective":
            return self._post_objective()
        thread = world.rng.choice(self.threads)
        if slack.button("Approve", CHANNEL, thread.ts) and world.rng.random() < 0.6:
            action = "Approve"
        elif action == "press":
            labels = [label for label in BUTTONS if slack.button(label, CHANNEL, thread.ts)]
            action = world.rng.choice(labels or ["status"])
        deleted = slack.channels[CHANNEL][thread.ts].get("subtype") == "tombstone"
        has_card = any(message.get("bot_id") for message in slack.threads[CHANNEL, thread.ts])
        if (deleted and action in ("edit", "delete")) or (action == "delete" and not has_card):
            action = "status"
        world.tell(f"person in {thread.ts}: {action}")
        if action in ("stop", "react", "delete", "Stop"):
            slack.on_ack = partial(self._stop_known, thread, time.time())
            if action != "Stop" and world.promise.interrupted(thread):
                slack.on_ack()  # the bot must read this before it resumes the run
        elif action not in ("pause", "Pause", "status", "Approve", "Deny"):
            thread.asked_at = time.time()
        return self._act_in(thread, action)

    def _act_in(self, thread, action):
        world, slack = self._world, self._slack
        if action == "Approve":
            _, request = slack.button(action, CHANNEL, thread.ts)
            self.approved.update(re.findall(r"call-\d+", shown(request)))
        if action in BUTTONS:
            slack.click(action, CHANNEL, thread.ts)
        elif action == "react":
            targets = [thread.ts, *(m["ts"] for m in slack.threads[CHANNEL, thread.ts])]
            slack.react("octagonal_sign", CHANNEL, world.rng.choice(targets), world.unique("U"))
        elif action == "delete":
            slack.delete(CHANNEL, thread.ts)
        elif action == "edit":
            text = slack.channels[CHANNEL][thread.ts]["text"]
            edited = {"user": "U1", "ts": slack._ts()}
            slack.change(CHANNEL, thread.ts, text=f"{text} {world.unique('edit')}", edited=edited)
        elif action == "steer":
            thread.steers.append(text := world.unique("steer"))
            slack.on_ack = partial(world.promise.steer_acknowledged, thread, text)
            slack.say(text, thread_ts=thread.ts)
        else:
            slack.say(action, thread_ts=thread.ts)

    def _post_objective(self):
        number = len(self.threads)
        self._slack.on_ack = lambda: self._world.promise.objective_acknowledged(thread)
        mention = self._world.rng.choice(("", f"<@{BOT_USER}> "))
        message = self._slack.store(CHANNEL, {"user": "U1", "text": f"{mention}objective-{number}"})
        self._slack.announce(CHANNEL, message)
        self.threads.append(thread := Thread(message["ts"]))
        self._world.tell(f"person posts objective {thread.ts}")

    def _stop_known(self, thread, at):
        self._world.tell(f"the stop in {thread.ts} must hold from now")
        thread.stopped_at = max(thread.stopped_at, at)
