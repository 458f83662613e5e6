"""Reading the agents' briefs back into their parts, to put them to a small model more simply."""

import json
import re
from dataclasses import dataclass

from agents.model.calls import Request

_SECTION = re.compile(r"^<(\w+)>\n(.*?)</\1>", re.M | re.S)
_TASK = re.compile(
    r'^<task(?: key=(".*?"))? state="(\w+)"[^\n]*>\n(.*?)\n'
    r"(?:<result>\n(.*?)\n</result>\n)?</task>",
    re.M | re.S,
)
_SKILL = re.compile(r"^When: (.*?)\nHow: .*?\nProved by: (.*?)\n</skill>", re.M | re.S)
_MEMORY = re.compile(r'^<memory [^\n]*?run="(\d+)"[^\n]*>\n(.*?)\n</memory>', re.M | re.S)
MEMORIES = 2


@dataclass(frozen=True, slots=True)
class Item:
    key: str
    state: str
    title: str
    result: str


@dataclass(frozen=True, slots=True)
class Brief:
    objective: str
    instruction: str = ""
    thread: str = ""
    files: str = ""
    has_shell: bool = False  # known to the planner only
    standing: tuple[str, ...] = ()  # the channel's notes
    proved: str = ""  # the command of a skill that was drawn from this very objective
    memories: tuple[str, ...] = ()  # the closest, newest first
    recent: str = ""  # the channel's last answer
    tasks: tuple[Item, ...] = ()  # the plan, or for a worker the tasks that it needs
    answer: str = ""
    steers: tuple[str, ...] = ()
    new_steers: tuple[str, ...] = ()
    notes: str = ""
    correction: str = ""  # what the caller added after a failed attempt

    @property
    def attached(self) -> list[str]:
        names = re.search(r"^Attached by people: (.*)", self.files, re.M)
        return re.findall(r"(.+?(?:\.\w+|$))(?:, |$)", names[1]) if names else []

    def tasks_in(self, *states: str) -> list[Item]:
        return [task for task in self.tasks if task.state in states]


def read_brief(request: Request) -> Brief | None:
    """None if the request is not about an objective."""
    first, *later = [m.text for m in request.messages if m.role == "user"] or [""]
    parts = {name: text.strip() for name, text in _SECTION.findall(first)}
    if not {"objective", "instruction"} <= parts.keys():
        return None

    def inside(section: str, tag: str, attributes: str = r"(?: [^>\n]*)?") -> tuple[str, ...]:
        found = re.findall(
            rf"^<{tag}{attributes}>(.*?)</{tag}>", parts.get(section, ""), re.M | re.S
        )
        return tuple(text.strip() for text in found)

    tasks = _TASK.findall(parts.get("tasks") or parts.get("needs", ""))
    skills = _SKILL.findall(parts.get("skills", ""))
    recalled = _MEMORY.findall(parts.get("memories", ""))[:MEMORIES]
    return Brief(
        objective=parts["objective"],
        instruction=parts["instruction"],
        thread=parts.get("thread", ""),
        files=parts.get("files", ""),
        has_shell=bool(re.search(r"Workers have:.*\bshell\b", request.messages[0].text)),
        standing=inside("notes", "note"),
        proved=next((command for when, command in skills if when == parts["objective"]), ""),
        memories=tuple(text for _, text in sorted(recalled, key=lambda found: -int(found[0]))),
        recent="".join(inside("recent_answers", "answer")[:1]).partition("\n")[2],
        tasks=tuple(Item(json.loads(key or '""'), *rest) for key, *rest in tasks),
        answer=parts.get("answer", ""),
        steers=inside("steers", "steer"),
        new_steers=inside("steers", "steer", ' new="true"'),
        notes="\n".join(inside("steers", "note")),
        correction="\n".join(later),
    )
