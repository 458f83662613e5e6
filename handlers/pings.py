"""Keeps untrusted text from notifying anyone."""

import re

BREAK = "\u200b"  # has no width, so the text reads as it was written
_ENTITIES = {"<": "lt", "!": "excl", "@": "commat", "#": "num"}


def _spelled(word: str) -> str:
    """A pattern for `word` with each character as itself or as an HTML entity."""
    return "".join(
        f"(?i:{char}|&(?:amp;)*(?:#0*(?:{ord(char)}|{ord(char.upper())})"
        f"|#x0*(?:{ord(char):x}|{ord(char.upper()):x})|{_ENTITIES.get(char, '(?!)')});)"
        for char in word
    )


_EVERYONE = "|".join(map(_spelled, ("channel", "here", "everyone", "group")))
_COMMAND = rf"{_spelled('!')}(?:{_EVERYONE}|{_spelled('subteam')}|date\\?\^)"
_PERSON = rf"{_spelled('@')}(?:[UWB][A-Z0-9]|[\w.-]+[>|]|[\w.-]*[&\\])"
_CHANNEL = rf"{_spelled('#')}(?:[CGD][A-Z0-9]|[CGD]?&)"
_BARE = "|".join(map(_spelled, ("channel", "here", "everyone")))
_PING = re.compile(
    r"(?=[<&@h])(?:"  # spares most characters the alternatives below
    r"(?P<address>https?://[\w./-]+/@)"
    rf"|{_spelled('<')}(?=\\?(?:{_COMMAND}|{_PERSON}|{_CHANNEL}))"
    rf"|(?<![A-Za-z0-9]){_spelled('@')}(?=(?:{_BARE})(?!_*[A-Za-z0-9]))"
    r")"
)


def silenced(text: str) -> str:
    """The text with an invisible break in each Slack mention, and nothing else changed."""
    return _PING.sub(lambda found: found["address"] or found[0] + BREAK, text)
