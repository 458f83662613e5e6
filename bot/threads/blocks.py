"""Words as Slack messages."""

import time
from collections.abc import Iterator, Sequence

from agents.context import Recollection
from bot.threads.markdown import Json, pages
from bot.wording import Button, Words
from handlers.inert import escape, short
from handlers.team import Identity

SECTION_LENGTH = 2_900
LIST_LENGTH = 10_000  # of one message's lines
TITLE_LENGTH = 300
FOOTER_LENGTH = 600
LABEL_LENGTH = 50


def messages(words: Words, sources: str = "", *, plain: bool = False) -> list[Json]:
    """As many messages as the text takes, with the title on the first and the rest on the last."""
    contents = pages(words.body, plain=plain)
    lists = [[_section(text) for text in _packed(lines, SECTION_LENGTH)] for lines in _lists(words)]
    if len(contents) == 1 and len(words.body) < 1_000 and lists:
        contents[0] += lists.pop(0)
    contents = contents + lists or [[]]
    if words.title:
        contents[0].insert(0, _section(f"*{short(words.title, TITLE_LENGTH)}*"))
    if footer := [_mrkdwn(text) for text in (short(words.footer, FOOTER_LENGTH), sources) if text]:
        contents[-1].append({"type": "context", "elements": footer})
    if words.buttons:
        contents[-1].append({"type": "actions", "elements": list(map(_button, words.buttons))})
    notification = short(f"{words.title}\n{words.body[:TITLE_LENGTH]}", TITLE_LENGTH) or "…"
    return [{"text": notification, "blocks": blocks} for blocks in contents]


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


def _mrkdwn(text: str) -> Json:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _section(text: str) -> Json:
    return {"type": "section", "text": _mrkdwn(text)}


def _button(button: Button) -> Json:
    label = {"type": "plain_text", "text": button.label}
    value = {"value": button.value} if button.value else {}
    return {"type": "button", "action_id": button.action, "text": label, **value}
