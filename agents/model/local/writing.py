"""Short, plain prompts for the texts that people read: results and answers."""

import re
from collections.abc import Sequence

from agents.model.calls import Message
from agents.model.local.brief import Brief, Item
from agents.model.local.prompt import Generate, Prompt, Turn

SYSTEM = "You are a helpful assistant. You give accurate, specific and concise answers."
MEMORY_LENGTH = 600
LONGEST = 700  # tokens; a small model that writes more is rambling


async def write(generate: Generate, brief: Brief, ask: str, earlier: str = "") -> str:
    """Reply to `ask`; or, given `earlier`, to `ask` as a follow-up to that answer."""
    ask = paragraphs(ask, brief.correction and "Be brief.")
    turns: list[Turn] = [("system", SYSTEM)]
    if earlier:
        turns += [("user", brief.objective), ("assistant", earlier), ("user", ask)]
    else:
        turns.append(("user", paragraphs(background(brief), ask)))
    return (await generate(Prompt(tuple(turns), LONGEST, prose=True))).strip()


def task_messages(brief: Brief) -> tuple[Message, ...]:
    """A worker's brief as a chat in which the results that it needs are its own earlier replies."""
    title, _, detail = brief.instruction.removeprefix("Your task: ").partition("\n")
    messages = [
        Message("system", SYSTEM),
        Message("user", paragraphs(background(brief), f"Our overall goal: {brief.objective}")),
    ]
    for need in brief.tasks_in("done"):
        messages += [Message("user", need.title), Message("assistant", need.result)]
    return (*messages, Message("user", paragraphs(wishes(brief), detail or title)))


def request_of(brief: Brief) -> str:
    return f"{brief.objective}\n{wishes(brief)}".strip()


def wishes(brief: Brief) -> str:
    return f"Keep in mind: {'; '.join(brief.steers)}" if brief.steers else ""


def in_language(language: str) -> str:
    return "" if language == "English" else f" Answer briefly, in {language}."


def sections(tasks: Sequence[Item]) -> str:
    return "\n\n".join(f"## {task.title}\n\n{_untitled(task)}" for task in tasks)


def _untitled(task: Item) -> str:
    return re.sub(rf"(?i)^[#* ]*{re.escape(task.title)}[:* ]*\n+", "", task.result)


def background(brief: Brief) -> str:
    labels = ("Our latest note, which may not be relevant", "An older note, perhaps out of date")
    recalled = zip(labels, brief.memories, strict=False)
    return paragraphs(
        *(f"{label}:\n{memory[:MEMORY_LENGTH]}" for label, memory in recalled),
        *brief.standing,
        brief.files and f"Files in the working folder:\n{brief.files}",
        brief.thread and f"The conversation so far:\n{brief.thread}",
    )


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
