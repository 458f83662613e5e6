"""Words as Slack messages."""

import re
import time
from collections.abc import Iterator, Sequence

from agents.memory.entries import Recollection
from bot.threads.markdown import Json, pages
from bot.wording import Words
from handlers.inert import escape, short
from handlers.layout import actions, button, mrkdwn, section
from handlers.team import Identity

SECTION_LENGTH = 2_900
LIST_LENGTH = 10_000  # of one message's lines
TITLE_LENGTH = 300
_MARKS = re.compile(r"```\w*|`|\*\*|^#+ ", re.MULTILINE)  # a notification shows no formatting
FOOTER_LENGTH = 600
LABEL_LENGTH = 50


def messages(words: Words, sources: str = "", *, plain: bool = False) -> list[Json]:
    """As many messages as the text takes, with the title on the first and the rest on the last."""
    contents = pages(words.body, plain=plain)
    lists = [[section(text) for text in _packed(lines, SECTION_LENGTH)] for lines in _lists(words)]
    if len(contents) == 1 and len(words.body) < 1_000 and lists:
        contents[0] += lists.pop(0)
    contents = contents + lists or [[]]
    if words.title:
        contents[0].insert(0, section(f"*{short(words.title, TITLE_LENGTH)}*"))
    if footer := [mrkdwn(text) for text in (short(words.footer, FOOTER_LENGTH), sources) if text]:
        contents[-1].append({"type": "context", "elements": footer})
    if words.buttons:
        contents[-1].append(actions(*(button(*one) for one in words.buttons)))
    opening = _MARKS.sub("", words.body[:TITLE_LENGTH])
    notification = short(f"{words.title}\n{opening}", TITLE_LENGTH) or "…"
    return [{"text": notification, "blocks": blocks} for blocks in contents]


def mentioning(user: str, messages: list[Json]) -> list[Json]:
    """The first message's title gains a mention: the only one that a run's thread gets from us."""
    first, *rest = messages
    title, *blocks = first["blocks"]
    title = section(f"<@{user}> {title['text']['text']}")
    return [{"text": f"<@{user}> {first['text']}", "blocks": [title, *blocks]}, *rest]


def card(words: Words) -> Json:
    """A card is one message: shorten its lines, and as a last resort leave out the oldest."""
    lines, hidden = words.lines, 0
    room = max(40, LIST_LENGTH // max(1, len(lines)) - 1)
    lines = tuple(line if len(line) <= room else line[: room - 1] + "…" for line in lines)
    length = sum(len(escape(line)) + 1 for line in lines)
    while length > LIST_LENGTH:
        length -= len(escape(lines[hidden])) + 1
        hidden += 1
    footer = f"{hidden} earlier tasks are not shown. Reply “status” for all." if hidden else ""
    return messages(Words(words.title, "", lines[hidden:], footer, (), words.buttons))[0]


def sources(recalled: Sequence[Recollection], channel: str, me: Identity) -> str:
    """Names what was recalled, with a link to the thread that it came from."""
    links = []
    for memory in recalled:
        label = short(memory.title, LABEL_LENGTH).replace("|", "¦")
        day = time.strftime("%d %b", time.gmtime(memory.created_at)).lstrip("0")
        links.append(f"<{me.link(channel, memory.thread)}|{label}>, {day}")
    return f"Recalled: {' · '.join(links)}" if links else ""


def _lists(words: Words) -> list[list[str]]:
    lines = [short(line, SECTION_LENGTH) for line in words.lines]
    return [text.split("\n") for text in _packed(lines, LIST_LENGTH)]


def _packed(lines: list[str], most: int) -> Iterator[str]:
    text = ""
    for line in lines:
        if text and len(text) + 1 + len(line) > most:
            yield text
            text = ""
        text = f"{text}\n{line}" if text else line
    if text:
        yield text
