"""Turns images into links, and makes each link whole so that it works on any page."""

import re
from collections import Counter

from bot.threads.markdown_parser import definitions, replace_in_prose
from handlers.pings import BREAK

_MOST_USES = 50  # of one definition, or a small text could swell without bound
_REFERENCE = re.compile(r"(?<!\\)\[([^\[\]\n]+)\](?:\[([^\[\]\n]*)\])?(?![(:])")
_OPENER = re.compile(r"!\[|<img\b", re.IGNORECASE)
_IMAGE = re.compile(
    r"\[!\[(?P<badge>[^\[\]\n]*)\](?P<picture>\([^()\s]*\))\](?P<target>\([^()\s]*\))"
    r"|(?<!\\)!\[(?P<alt>[^\[\]\n]*)\]\("
    r"|(?P<tag><img\s[^<>`|]*>)"
    rf"|{_OPENER.pattern}",
    re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""\s(src|alt)=(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.IGNORECASE)


def linked(text: str) -> str:
    """The text with references written out and a link in place of each image."""
    if "]:" in text and (addresses := definitions(text)):
        text = _written_out(text, addresses)
    return replace_in_prose(_IMAGE, _as_link, text) if _OPENER.search(text) else text


def imageless(page: str) -> str:
    """Disarms, at the same length, any image that a split has brought out of its code."""
    return replace_in_prose(
        _OPENER, lambda found: {"!": "！", "<": "‹"}[found[0][0]] + found[0][1:], page
    )


def _written_out(text: str, addresses: dict[str, str]) -> str:
    uses: Counter[str] = Counter()

    def inline(found: re.Match[str]) -> str:
        label = " ".join((found[2] or found[1]).split()).upper()
        uses[label] += 1
        if label not in addresses or uses[label] > _MOST_USES:
            return found[0]
        return _link(found[1], addresses[label])

    return replace_in_prose(_REFERENCE, inline, text)


def _as_link(found: re.Match[str]) -> str:
    if found["target"]:
        return f"[{found['badge'] or 'link'}]{found['target']} ([image]{found['picture']})"
    if found["alt"] is not None:
        return f"[{found['alt'].strip() or 'image'}]("
    tag = {name.lower(): "".join(value) for name, *value in _ATTRIBUTE.findall(found["tag"] or "")}
    if tag.get("src"):
        return _link(re.sub(r"([\[\]\\])", r"\\\1", tag.get("alt") or "image"), tag["src"])
    return found[0][0] + BREAK + found[0][1:]


def _link(label: str, address: str) -> str:
    address = re.sub(r"[ \t\n()|]", lambda char: f"%{ord(char[0]):02X}", address)
    return f"[{label}]({address})"
