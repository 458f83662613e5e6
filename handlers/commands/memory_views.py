"""Memory's entries as Slack blocks. All that people or models wrote goes as plain text."""

import json
import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from agents.memory.entries import Kind, Recollection
from handlers import layout
from handlers.pings import silenced
from handlers.slack import Json
from handlers.team import Identity

FORGET, TURN = "memory_forget", "memory_turn"
PAGE = 10
_EMPTY = {
    "memory": "I remember nothing from this channel.",
    "skills": "I have no skills in this channel. They come from runs that succeed with tools.",
    "tools": "No tool is saved in this channel. To get one, ask for it in an objective.",
}


@dataclass(frozen=True, slots=True)
class View:
    """A list as someone sees it. Its buttons carry this, to show the list again."""

    word: str
    query: str = ""
    start: int = 0


def page(view: View, found: Sequence[Recollection], news: str, me: Identity) -> Json:
    title = f"This channel's {view.word}"
    if not found:
        title = (
            f"Nothing in this channel's {view.word} matches." if view.query else _EMPTY[view.word]
        )
    blocks = [section(f"{news}\n{title}".strip())]
    for entry in found[view.start : view.start + PAGE]:
        forget = _button("Forget", FORGET, entry.id, *astuple(view))
        blocks.append(section(f"{heading(entry)}\n{_body(entry)}") | {"accessory": forget})
        blocks.append({"type": "context", "elements": _source(entry, me)})
    if len(found) > view.start + PAGE:
        more = _button("More", TURN, *astuple(replace(view, start=view.start + PAGE)))
        blocks.append(layout.actions(more))
    return {"text": title, "blocks": blocks}


def announcement(news: str, user: str, me: Identity) -> list[Json]:
    """Anyone can take any name, and a mention would ping, so a link says who it was."""
    profile = layout.mrkdwn(f"<{me.url}team/{user}|See who did this>")
    return [section(news), {"type": "context", "elements": [profile]}]


def section(words: str) -> Json:
    return {
        "type": "section",
        "text": {"type": "plain_text", "text": silenced(words), "emoji": False},
    }


def heading(entry: Recollection) -> str:
    if entry.kind == Kind.NOTE:
        return f"Note by {_line(entry.detail['author'], 80)}"
    title = entry.title
    if entry.kind == Kind.TOOL:
        title += f"({', '.join(entry.detail['parameters']['properties'])})"
    return f"{entry.kind.capitalize()}: {_line(title, 120)}"


def _body(entry: Recollection) -> str:
    if entry.kind == Kind.SKILL:
        parts = {"When": entry.text, "How": entry.detail["how"], "Proof": entry.detail["command"]}
        return "\n".join(f"{label}: {_line(words, 220)}" for label, words in parts.items())
    return _line(entry.text, 700 if entry.kind == Kind.NOTE else 300)


def _source(entry: Recollection, me: Identity) -> list[Json]:
    day = time.strftime("%d %b %Y, %H:%M UTC", time.gmtime(entry.created_at)).lstrip("0")
    link = me.link(entry.channel, entry.thread or entry.source)
    facts = (
        f"<{link}|{'From this thread' if entry.thread else 'Announced here'}>",
        day,
        f"version {entry.detail['version']:d}" if entry.kind == Kind.TOOL else "",
        f"👍 {entry.likes}" if entry.likes else "",
        "faded: no longer offered" if entry.faded else "",
    )
    return [layout.mrkdwn(" · ".join(filter(None, facts)))]


def _line(words: str, most: int) -> str:
    words = " ".join(words[: 4 * most].split())
    return words if len(words) <= most else words[: most - 1] + "…"


def _button(label: str, action: str, *value: object) -> Json:
    return layout.button(label, action, json.dumps(value))
