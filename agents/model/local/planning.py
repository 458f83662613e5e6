"""The planner's one call, taken as several easy steps. Code assembles the `plan_update`.

Asked for the whole update at once, a small model fills in every field and garbles its answer.
"""

import re
from collections.abc import Sequence
from textwrap import shorten

from agents.model.calls import Json
from agents.model.local import lessons, recipes
from agents.model.local.brief import Brief, Item
from agents.model.local.prompt import Generate
from agents.model.local.writing import in_language, request_of, sections, wishes, write

# The only words of the planner's instruction that matter here.
MUST_ANSWER = "must give the `answer`"
MAY_IGNORE = "set `ignore`"
HALTED = "set `resume`"

OPEN = ("waiting", "running")
LEAVING_OUT = "Leaving out “{}”."
MOST_STEPS = 8


async def plan(brief: Brief, generate: Generate) -> Json:
    must_answer = MUST_ANSWER in brief.instruction
    if brief.new_steers and not must_answer and (brief.tasks or brief.answer):
        return await _hear(brief, generate)
    if brief.tasks_in(*OPEN) and not must_answer:
        return {}  # a small model's second thoughts only spoil a plan
    if brief.tasks:
        return await _conclude(brief, generate)
    return await _begin(brief, generate, must_answer) | {"resume": bool(brief.new_steers)}


async def _begin(brief: Brief, generate: Generate, must_answer: bool) -> Json:
    language, kind = await _classify(brief, generate)
    if kind == "chat" and MAY_IGNORE in brief.instruction:
        return {"ignore": True}
    if kind == "revision" and brief.recent:
        return _answer(await write(generate, brief, f"{brief.recent}\n\n{brief.objective}"))
    request = request_of(brief)
    recipe = recipes.choose(brief, kind)
    if not must_answer and (recipe or brief.files or re.search(r"https?://", request)):
        # Only a worker has tools; an answer now would be a guess.
        title = title_of(" ".join([*brief.steers, brief.objective]))
        return {"add": [{"key": "t1", "title": title, "detail": recipe or request}]}
    listed = count_steps(brief.objective) if kind in ("project", "writing") else 0
    # Outside English a small model words tasks badly, and then rambles on them without end.
    divisible = listed or kind == "comparison" or (kind, language) == ("project", "English")
    if must_answer or not divisible:
        return _answer(await write(generate, brief, request + in_language(language)))
    lesson = lessons.OPTIONS if kind == "comparison" else lessons.STEPS
    lines = await lesson.ask(
        generate, request, lessons.numbered(listed, listed) if listed else None
    )
    titles = [line.partition(". ")[2] for line in lines.split("\n")]
    update: Json = {"add": _tasks(brief, titles, kind, language, chained=bool(listed))}
    if brief.new_steers:
        update["note"] = "Planned with that in mind."
    return update


async def _hear(brief: Brief, generate: Generate) -> Json:
    steer = "\n".join(brief.new_steers)
    intent = await lessons.REPLY.ask(generate, steer)
    if intent == "chat":
        return {"ignore": True}
    if intent == "resume":
        return {"resume": True, "note": "Going on."}
    if intent == "question":
        so_far = brief.answer or sections(brief.tasks_in("done")) or "I am working on it."
        return {"note": await write(generate, brief, steer, so_far)}
    alone = len(brief.tasks_in("done", "failed", *OPEN)) == 1
    if alone and (recipe := recipes.choose(brief, (await _classify(brief, generate))[1])):
        task = {"key": f"t{len(brief.tasks) + 1}", "title": title_of(steer), "detail": recipe}
        note = "Doing it again, with that change."
        return {"note": note, "add": [task | {"replaces": brief.tasks[-1].key}]}
    if intent == "change" and brief.tasks and (update := await _change(brief, steer, generate)):
        return update
    if brief.tasks_in(*OPEN) or HALTED in brief.instruction:
        return {"note": "I will keep that in mind."}
    if brief.answer:
        return _answer(await write(generate, brief, steer, brief.answer))
    return await _conclude(brief, generate)


async def _change(brief: Brief, steer: str, generate: Generate) -> Json:
    lines = (await lessons.CHANGE.ask(generate, steer)).split("\n")
    unwanted, wanted = (line.partition(": ")[2].strip() for line in lines)
    gone = named(unwanted, steer, brief.tasks_in("done", *OPEN))
    titles = [wanted] if _words(wanted) & _words(steer) else []
    if not titles and not (gone and brief.tasks_in(*OPEN)):
        return {}
    language, kind = await _classify(brief, generate)
    notes = [LEAVING_OUT.format(task.title) for task in gone] + [f"Adding “{t}”." for t in titles]
    return {
        "note": " ".join(notes),
        "drop": [task.key for task in gone if task.state in OPEN],
        "add": _tasks(brief, titles, kind, language),
    }


async def _conclude(brief: Brief, generate: Generate) -> Json:
    kept = [t for t in brief.tasks if LEAVING_OUT.format(t.title) not in brief.notes]
    done = [task for task in kept if task.state == "done"]
    missing = [task.title for task in kept if task.state in ("failed", *OPEN)]
    if len(done) == len(brief.tasks_in("done")) == 1 and not missing:
        result = done[0].result
        return _answer(result, "failed" if result.startswith(recipes.GAVE_UP) else "achieved")
    language, kind = await _classify(brief, generate)
    if not done and recipes.choose(brief, kind):  # without the files or the sums, it would guess
        return _answer(f"Not done: {'; '.join(missing)}.", "failed")
    if not done:
        text = await write(generate, brief, request_of(brief))
    elif kind == "comparison":
        ask = (
            f"{sections(done)}\n\nOur goal: {brief.objective}\n{wishes(brief)}\n"
            f"Which is best for our goal: {' or '.join(task.title for task in done)}? "
            f"Name it and its main strength, in one sentence.{in_language(language)}"
        )
        # In a longer verdict a small model credits the winner with its rivals' strengths.
        verdict = (await write(generate, brief, ask)).partition("\n\n")[0]
        text = f"{verdict}\n\n{sections(done)}"
    else:
        text = sections(done)  # the parts are the deliverable, and a retelling would lose some
    if missing:
        return _answer(f"{text}\n\nNot done: {'; '.join(missing)}.", "partial")
    return _answer(text)


async def _classify(brief: Brief, generate: Generate) -> list[str]:
    return (await lessons.KIND.ask(generate, brief.objective)).split()


def _answer(text: str, outcome: str = "achieved") -> Json:
    return {"answer": text, "outcome": outcome}


def _tasks(
    brief: Brief, titles: Sequence[str], kind: str, language: str, *, chained: bool = False
) -> list[Json]:
    tasks: list[Json] = []
    for title in dict.fromkeys(title.strip(" .") for title in titles):
        if kind == "comparison":
            ask = (
                f"Consider only {title}. Give its two main strengths and its two main drawbacks "
                "for our goal, one sentence each."
            )
        else:
            ask = f"Do only this part now, in under 150 words: {title}."
        tasks.append(
            {
                "key": f"t{len(brief.tasks) + len(tasks) + 1}",
                "title": title,
                "detail": ask + in_language(language),
                "needs": [task["key"] for task in tasks] if chained else [],
            }
        )
    return tasks


def title_of(text: str) -> str:
    return shorten(text, 80, placeholder="…")


def count_steps(objective: str) -> int:
    """How many steps the objective numbers or bullets; 0 unless that makes a plan."""
    count = 0
    for number in re.findall(r"(?:^|[\s(])(\d)[.)]\s", objective):
        count += int(number) == count + 1
    count = count or len(re.findall(r"(?m)^\s*[-*•] ", objective))
    return count if 2 <= count <= MOST_STEPS else 0


def named(phrase: str, steer: str, tasks: Sequence[Item]) -> list[Item]:
    """The tasks that `phrase` singles out, by words that the person really used."""
    asked = _words(phrase) & _words(steer)
    owners = [[task for task in tasks if word in _words(task.title)] for word in asked]
    return [task for task in tasks if [task] in owners]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w[\w+#]*", text.casefold())) - {
        "a",
        "an",
        "the",
        "and",
        "of",
        "for",
        "to",
    }
