"""A Slack message's text, as a person would read it."""

import hashlib
import re
import time

from handlers.slack import Json
from handlers.team import Team

BACKGROUND_LENGTH = 60_000
MOST_NAMES = 20  # looked up for one message
_CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_LEADING_MENTIONS = re.compile(r"(?:[\s,:]*<(?:@|!subteam|!here|!channel|!everyone)[^<>]*>)+")
_FROM_PEOPLE = (None, "file_share", "thread_broadcast")


def from_a_person(message: Json) -> bool:
    typed = message.get("subtype") in _FROM_PEOPLE and not message.get("bot_id")
    return typed and message.get("user") not in (None, "USLACKBOT")


def mentions(text: str, user: str) -> bool:
    return user in _USER.findall(text)


def is_aside(text: str, me: str) -> bool:
    """Meant for other people: it starts with `//`, or with mentions that do not include us."""
    leading = _LEADING_MENTIONS.match(text)
    return text.lstrip().startswith("//") or bool(leading and not mentions(leading[0], me))


def digest(message: Json) -> str:
    return hashlib.sha256(message.get("text", "").encode(errors="replace")).hexdigest()[:24]


def without_mention(text: str, me: str) -> str:
    """Drop the mention that addresses us, at the start or the end."""
    mention = rf"<@{me}(?:\|[^<>]*)?>"
    return re.sub(rf"\A\s*{mention}[,:]?|{mention}\s*\Z", "", text).strip()


async def plain(team: Team, text: str) -> str:
    text = without_mention(text, team.me.user)
    users = list(dict.fromkeys(_USER.findall(text)))[:MOST_NAMES]
    names = {user: await team.name(user) for user in users}

    def resolved(control: re.Match[str]) -> str:
        target, label = control[1], control[2]
        if target.startswith("@"):
            return "@" + names.get(target[1:], "someone")
        if target.startswith("#"):
            return "#" + (label or target[1:])
        if target.startswith("!"):
            return label or "@" + target[1:]
        if target.startswith(("mailto:", "tel:")) or (label and target.endswith("//" + label)):
            return label or target  # Slack made a link of what was typed
        return f"{label} ({target})" if label and label != target else target

    text = _CONTROL.sub(resolved, text).encode(errors="replace").decode().replace("\0", "")
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


async def readable(team: Team, messages: list[Json]) -> list[Json]:
    """Those that a model may see: by members and the workspace's other apps, and no asides."""
    kept = []
    for message in messages:
        if message.get("bot_id"):
            ours = message["bot_id"] != team.me.bot and not team.is_foreign(message)
            # An app can post in a guest's name.
            ours = ours and ("user" not in message or await team.is_member(message["user"]))
        else:
            ours = from_a_person(message) and await team.is_member(message["user"])
        if ours and not is_aside(message.get("text", ""), team.me.user):
            kept.append(message)
    return kept


async def lines(team: Team, messages: list[Json]) -> list[str]:
    found = []
    for message in await readable(team, messages):
        parts, author = [message.get("text")], "an app"
        if message.get("bot_id"):
            parts += [p.get("fallback") or p.get("text") for p in message.get("attachments", [])]
        else:
            author = await team.name(message["user"])
        parts += [f"[file: {file.get('name')}]" for file in message.get("files", [])]
        if words := await plain(team, "\n".join(filter(None, parts))):
            when = time.strftime("%a %d %b %H:%M UTC", time.gmtime(float(message["ts"])))
            indent = "↳ " if message.get("thread_ts", message["ts"]) != message["ts"] else ""
            found.append(f"{indent}{author} ({when}): {words}")
    return found


async def transcript(team: Team, messages: list[Json]) -> str:
    """The first message, and the last that fit."""
    found = await lines(team, messages)
    length = sum(map(len, found))
    while length > BACKGROUND_LENGTH and len(found) > 2:
        length -= len(found.pop(1))
    return "\n\n".join(found)
