"""Which of the skills that a model drew are kept, and under which name. All of it is pure."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from agents import prompts, transcript
from agents.memory.entries import Draft, Kind, Recollection
from agents.plan import Written
from agents.runs.steps import Step, calls_in, outputs_in

MOST_SKILLS = 5  # from one run
ALIKE = 0.8  # the share of their words that two skills have in common, for them to merge
ALIKE_WITH_ONE_COMMAND = 0.65
NAME_LENGTH, WHEN_LENGTH, HOW_LENGTH, COMMAND_LENGTH = 100, 400, 1_500, 1_500
_AROUND = "` \n"


class Skill(Written):
    name: str = ""
    when: str = ""
    how: str = ""
    command: str = ""
    builds_on: tuple[str, ...] = ()


class Skills(Written):
    skills: tuple[Skill, ...] = ()


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call that a run made."""

    task: str
    tool: str
    command: str  # a shell's own; for another tool, its name and arguments
    output: str
    ok: bool


def calls_of(task: str, steps: list[Step]) -> Iterator[Call]:
    for call, output in zip(calls_in(steps), outputs_in(steps), strict=False):
        arguments = transcript.parsed(call)
        command = f"{call.name} {json.dumps(arguments, ensure_ascii=False)}"
        if call.name == "shell":
            command = str(arguments.get("command", ""))
        yield Call(task, call.name, command, output.message.text, output.ok)


def proof(claim: str, calls: Sequence[Call]) -> Call | None:
    """The successful call that is meant: by its number from 1, or as it was written."""
    claim = claim.strip(_AROUND)
    if number := re.fullmatch(r"#(\d{1,6})", claim):
        meant = list(calls[int(number[1]) - 1 : int(number[1])])
    else:
        meant = _meant(claim, calls)
    return next((call for call in reversed(meant) if call.ok), None)


def kept(
    drawn: Iterable[Skill], calls: Sequence[Call], known: Sequence[Recollection], answer: str
) -> list[Draft]:
    """A near-duplicate takes the name of the skill that it repeats, and so is its next version."""
    others = [Draft(Kind.SKILL, e.title, e.text, detail=e.detail) for e in known]
    names = {_folded(other.title): other.title for other in others}
    new: dict[str, tuple[Skill, Draft]] = {}
    for skill in drawn:
        call = proof(skill.command, calls)
        if call and skill.name and skill.how and len(new) < MOST_SKILLS:
            draft = _draft(skill, call, answer)
            twins = (other.title for other in others if _alike(draft, other))
            title = names.setdefault(_folded(draft.title), next(twins, draft.title))
            others.append(draft := replace(draft, title=title))
            new.setdefault(title, (skill, draft))
    earlier = {entry.title: entry.detail["builds_on"] for entry in known}
    for title, (skill, draft) in new.items():
        parts = {names.get(_folded(name)) for name in (*skill.builds_on, *earlier.get(title, ()))}
        draft.detail["builds_on"] = sorted(part for part in parts if part and part != title)
    return [draft for _, draft in new.values()]


def _meant(claim: str, calls: Sequence[Call]) -> list[Call]:
    """Only the closest count, so that a call that failed cannot borrow a similar one's success."""
    bare, words = re.sub(r"\A(shell:?|\$)\s+", "", claim).split(), _words(claim)

    def reworded(call: Call) -> bool:
        prefix = "shell command " if call.tool == "shell" else ""
        return words == _words(prefix + call.command)

    def shortened(call: Call) -> bool:
        name = _words(call.tool)
        named = call.tool != "shell" and words[: len(name)] == name
        return named and set(words) <= set(_words(call.command))

    copied = [call for call in calls if call.command.strip(_AROUND).split() == bare]
    return copied or list(filter(reworded, calls)) or list(filter(shortened, calls))


def _draft(skill: Skill, call: Call, answer: str) -> Draft:
    title = " ".join(skill.name.split())[:NAME_LENGTH]
    detail = {
        "how": prompts.clip(skill.how, HOW_LENGTH),
        "command": prompts.clip(call.command, COMMAND_LENGTH),
        "answer": answer,
    }
    return Draft(Kind.SKILL, title, skill.when[:WHEN_LENGTH], call.task, detail)


def _alike(one: Draft, other: Draft) -> bool:
    first, second = (set(_words(f"{s.title} {s.text} {s.detail['how']}")) for s in (one, other))
    same_command = one.detail["command"] == other.detail["command"]
    least = ALIKE_WITH_ONE_COMMAND if same_command else ALIKE
    return len(first & second) >= least * len(first | second)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _folded(name: str) -> str:
    return " ".join(_words(name)) or name
