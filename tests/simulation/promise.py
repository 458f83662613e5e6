"""The promise, checked at every commit, post, model call and acknowledgement, and at the end."""

import re
from collections import defaultdict

from agents.plan import TaskState
from agents.runs import store
from agents.runs.run import State, SteerState
from bot.wording import Wording
from tests.simulation.people import CHANNEL
from tests.standins.slack_rules import shown

WRITTEN = re.compile(r"(?:result|answer)-\d+")
UNPOSTED = ("Acknowledged", "Dismissed", "Closed")
EXPLAINED_BY = {
    State.ANSWERED: "Answer",
    State.FAILED: "NoAnswer",
    State.STOPPED: "Stopped",
    State.PAUSED: "Paused",
}


class Promise:
    def __init__(self, world):
        self._world = world
        self._sql = world.connection.connection.driver_connection
        self._last_notice = 0
        self._kinds = defaultdict(list)  # of the notices committed, by thread
        self._owed = defaultdict(list)  # results and answers, in the order of their commits
        self._shown = defaultdict(list)
        self._finished = set()
        self._heard = set()
        self._sent = set()

    def committed(self):
        new = "SELECT n.id, thread, kind, body FROM notices n JOIN runs r ON r.id = run_id"
        for id, thread, kind, body in self._rows(f"{new} WHERE n.id > ?", self._last_notice):
            self._last_notice = id
            self._kinds[thread].append(kind)
            self._world.tell(f"commit in {thread}: {kind} {body[:80]}")
            if kind in ("Result", "Answer"):
                self._owed[thread] += WRITTEN.findall(body)
        done = self._rows("SELECT title FROM tasks WHERE state IN ('done', 'replaced')")
        self._hold(self._finished <= set(done), "a finished task was undone")
        self._finished.update(done)
        caps = self._world.caps
        over = "SELECT 1 FROM runs WHERE micros + reserved > ? * spend_grants"
        over += " UNION SELECT 1 FROM days WHERE micros + reserved > ?"
        self._hold(not self._rows(over, caps.run, caps.day), "a cap was passed")

    def posted(self, message):
        thread = message.get("thread_ts")
        self._hold(thread, "a post landed outside its thread")
        so_far = self._shown[thread]
        so_far += WRITTEN.findall(shown(message))
        self._hold(so_far == self._owed[thread][: len(so_far)], "a result is repeated or misplaced")

    def called(self, thread, task, steps, prompt):
        self._hold(not thread.stopped, "a model call followed a stop")
        self._hold((task,) not in self._finished, "a finished task ran again")
        if task:
            [(saved,)] = self._rows("SELECT steps FROM tasks WHERE title = ?", task)
            self._hold(2 * steps == saved, "a task did not go on from its last step")
        else:
            self._heard.update(re.findall(r"steer-\d+", prompt))

    def sent(self, call):
        self._world.counts["approved tool calls"] += 1
        self._hold(call in self._world.people.approved, "a call was made without approval")
        self._hold(call not in self._sent, "a call that acts was made twice")
        self._sent.add(call)

    def still_called(self, thread):
        self._hold(not thread.stopped, "a model call outlived a stop")

    def objective_acknowledged(self, thread):
        self._hold(self._run_ids(thread), "an acknowledged objective is lost")

    def steer_acknowledged(self, thread, text):
        """One that overtook its objective is read from the thread before the run begins."""
        if self._rows("SELECT 1 FROM runs WHERE thread = ? AND NOT unread", thread.ts):
            kept = self._rows("SELECT 1 FROM steers WHERE text = ?", text)
            self._hold(kept, "an acknowledged steer is lost")

    def interrupted(self, thread):
        busy = "SELECT 1 FROM runs WHERE thread = ? AND busy_since IS NOT NULL"
        return not self._world.process.alive and self._rows(busy, thread.ts)

    def at_rest(self):
        busy = "SELECT 1 FROM runs WHERE busy_since IS NOT NULL OR unread OR shown < version"
        return not self._rows(f"{busy} UNION SELECT 1 FROM notices")

    def ended(self):
        for thread in self._world.people.threads:
            found = self._run_ids(thread)
            if self._hold(len(found) == 1, f"an objective has {len(found)} runs"):
                with self._world.connection.begin():
                    run = store.load(self._world.connection, *found[0])
                self._kept_everything(thread, run)
                self._said_everything(run)
        self._hold(not self._rows("SELECT 1 FROM days WHERE reserved"), "a reservation is left")

    def _kept_everything(self, thread, run):
        kept = sorted(steer.text for steer in run.steers if steer.text.startswith("steer-"))
        self._hold(kept == sorted(thread.steers), "a steer is lost or doubled")
        for steer in run.steers:
            if steer.state is SteerState.DEFERRED:
                stopped = "Stopped" in self._kinds[run.thread]
                self._hold(run.halted or stopped, "a steer was put off in silence")
            elif steer.text in thread.steers:
                self._hold(steer.text in self._heard, "the planner never heard a steer")
        if thread.stopped:
            self._hold(run.state not in (State.WORKING, State.PAUSED), "a stop is lost")

    def _said_everything(self, run):
        kinds, shown_texts = self._kinds[run.thread], self._shown[run.thread]
        self._hold(shown_texts == self._owed[run.thread], "a result never reached its thread")
        results = {text for task in run.tasks for text in WRITTEN.findall(task.result)}
        self._hold(results <= set(shown_texts), "a result was never reported")
        posts = [m for m in self._world.slack.threads[CHANNEL, run.thread] if m.get("bot_id")]
        names = [post["metadata"]["event_payload"]["id"] for post in posts]
        self._hold(len(set(names)) == len(names), "a reply is repeated")
        wanted = sum(kind not in UNPOSTED for kind in kinds)
        self._hold(sum(name.endswith(".0") for name in names) == wanted, "a reply is missing")

        why = "Held" if run.hold else EXPLAINED_BY.get(run.state, run.question and "Question")
        why = why or (run.tasks_in(TaskState.ASKING) and "Request")
        self._hold(why in kinds, "a run went silent")
        self._world.counts[f"runs that came to rest with {why}"] += 1
        card = Wording(self._world.caps, self._world.limits).card(run, 0).title.split(" · ")[0]
        self._hold(posts and shown(posts[0]).startswith(f"*{card} ·"), "a card is out of date")

    def _run_ids(self, thread):
        return self._rows("SELECT id FROM runs WHERE thread = ?", thread.ts)

    def _rows(self, query, *values):
        return self._sql.execute(query, values).fetchall()

    def _hold(self, condition, otherwise):
        if not condition:
            self._world.broke(otherwise)
        return condition
