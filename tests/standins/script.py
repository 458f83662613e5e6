"""A scripted model. It finds its place by the markers that it put into earlier answers."""

import itertools
import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.standins.openai import Call, Json, Reply

_WORDS = """
amber basalt cedar delta ember fjord granite harbour indigo juniper kestrel lantern meadow
nickel orchard pepper quartz river saffron timber umber violet walnut yarrow zephyr anchor
bramble copper dune estuary fennel glacier heather iris jasper kelp lichen marble nectar onyx
"""
WORDS = _WORDS.split()
_numbers = itertools.count(1)


@dataclass
class Task:
    key: str  # lower-case letters and digits
    needs: tuple[str, ...] = ()
    seconds: float | None = None
    result: str = ""
    calls: list[tuple[str, Json]] = field(default_factory=list)  # made in turn, before the result
    after: str | None = None  # created only once the planner has seen this task's result
    title: str = ""
    held: bool = False  # its call stays open until the test releases it


@dataclass
class Steer:
    add: list[Task] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)


def plan_update(**fields: object) -> str:
    empty = {
        "ignore": False,
        "note": "",
        "add": [],
        "drop": [],
        "order": [],
        "question": None,
        "answer": None,
        "outcome": "achieved" if fields.get("answer") else None,
    }
    return json.dumps(empty | fields)


def smallest(schema: Json, root: Json) -> object:
    """The smallest value that a JSON schema allows."""
    if "$ref" in schema:
        return smallest(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return smallest(schema["anyOf"][-1], root)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "object":
        return {name: smallest(inner, root) for name, inner in schema.get("properties", {}).items()}
    return {"string": "ok", "array": [], "boolean": True, "integer": 1, "number": 1}.get(
        str(schema.get("type"))
    )


def unscripted(call: Call) -> Reply:
    """For a request that belongs to no objective, such as a set-up check: something well formed."""
    call.label = "unscripted"
    if call.schema:
        wanted = (
            call.body["text"]["format"]
            if "text" in call.body
            else call.body["response_format"]["json_schema"]
        )
        return Reply(json.dumps(smallest(wanted["schema"], wanted["schema"])))
    if call.tools and call.tools[0] and not call.outputs:
        schema = call.body["tools"][0].get("function", call.body["tools"][0]).get("parameters", {})
        return Reply(tools=[(call.tools[0], smallest(schema, schema) or {})])
    return Reply("Noted.")


@dataclass
class Script:
    tasks: list[Task]
    seconds: float = 0
    order: list[str] = field(default_factory=list)
    tokens: int | None = None
    skills: list[Json] = field(default_factory=list)
    answer: str = ""
    interfere: Callable[[Call, Reply], Reply] = lambda call, reply: reply
    steers: list[Steer] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)  # keys whose results reached the planner
    number: int = field(default_factory=lambda: next(_numbers))
    held: set[str] = field(default_factory=set)  # labels of the calls that are kept open
    _replies: dict[str, list[Reply]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.held.update(task.key for task in self.tasks if task.held)

    def mark(self, kind: str, key: object = "") -> str:
        """OBJ: objective. T, DO, RES: a task's title, detail, result. STEER. ANS: answer."""
        return f"{kind}{self.number}X{key}Z"

    def title(self, task: Task) -> str:
        words = " ".join(random.Random(f"{self.number}{task.key}").sample(WORDS, 3))
        return f"{self.mark('T', task.key)} {task.title or words}"

    def entry(self, task: Task) -> Json:
        detail = f"{self.mark('DO', task.key)} Report what you find."
        return {
            "key": task.key,
            "title": self.title(task),
            "detail": detail,
            "needs": task.needs,
            "replaces": None,
        }

    def plans(self, *updates: Json) -> None:
        """The planner's next replies, in place of those that follow from the tasks."""
        self.fails("plan", *(Reply(plan_update(**update), seconds=0) for update in updates))

    def fails(self, label: str, *replies: Reply) -> None:
        """The next replies to the calls with this label."""
        self._replies.setdefault(label, []).extend(replies)

    def calls_for(self, label: str) -> list[Call]:
        return [call for call in self.calls if call.label == label]

    def reply(self, call: Call) -> Reply:
        self.calls.append(call)
        if call.schema == "plan_update":
            call.label, reply = "plan", Reply(self._plan(call.text), seconds=self.seconds)
        elif call.schema == "skills":
            call.label, reply = (
                "skills",
                Reply(json.dumps({"skills": self.skills}), seconds=self.seconds),
            )
        else:
            reply = self._execute(call)
        if self._replies.get(call.label):
            reply = self._replies[call.label].pop(0)
        reply.tokens = self.tokens
        return self.interfere(call, reply)

    def _plan(self, prompt: str) -> str:
        self.seen.update(re.findall(rf"RES{self.number}X(\w+?)Z", prompt))
        steers = [s for i, s in enumerate(self.steers) if self.mark("STEER", i) in prompt]
        dropped = [key for steer in steers for key in steer.drop if key not in self.seen]
        wanted = [
            t
            for t in self.tasks + [t for steer in steers for t in steer.add]
            if t.key not in dropped and (t.after is None or t.after in self.seen)
        ]
        waiting = [task for task in wanted if task.key not in self.seen]
        add = [self.entry(task) for task in waiting if self.mark("T", task.key) not in prompt]
        answer = None if waiting else f"{self.mark('ANS', len(steers))} {self.answer}".strip()
        order = [key for key in self.order if key not in self.seen]
        return plan_update(add=add, drop=dropped, order=order, answer=answer)

    def _execute(self, call: Call) -> Reply:
        keys = re.findall(rf"DO{self.number}X(\w+?)Z", call.text)
        if not keys:
            call.label = "other"
            return Reply("{}" if call.schema else "Noted.", seconds=self.seconds)
        call.label = keys[-1]
        known = self.tasks + [task for steer in self.steers for task in steer.add]
        task = next((task for task in known if task.key == call.label), Task(call.label))
        seconds = self.seconds if task.seconds is None else task.seconds
        if len(call.outputs) < len(task.calls):
            return Reply(tools=[task.calls[len(call.outputs)]], seconds=self.seconds)
        return Reply(f"{self.mark('RES', task.key)} {task.result}".strip(), seconds=seconds)
