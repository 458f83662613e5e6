"""What fits in one message, and where to cut a run of text that does not."""

import re
from collections.abc import Iterator
from itertools import islice

# Slack takes 12,000 characters of Markdown, 10,000 of them in tables, and 50 blocks. What is
# left over is for the sender's title, footer and buttons.
PAGE_CHARS, PAGE_BLOCKS = 10_000, 44
# A part of a long block leaves room for its fence or list marker, and for a heading above it.
PART_CHARS, _PART_MARKS = 9_000, 38

# Lines that Slack may take for a heading or a rule, wherever they stand.
_MARK = re.compile(r"(?:^|(?<=[\n\v\f\x1c-\x1e\x85\u2028\u2029]))(?:#|---)")
_WHOLE = re.compile(r"\[[^\[\]]*\]\((?:[^()\n]|\([^()\n]*\))*\)|`[^`\n]+`|https?://[^\s<>]+")
_BOUNDARIES = [re.compile(gap) for gap in (r"\n\n", r"\n", r"[.!?] |[。！？]", r"\s")]


def marks(text: str) -> int:
    return len(_MARK.findall(text))


def cut(text: str, size: int = PART_CHARS) -> Iterator[str]:
    """Consecutive parts of the text, each of at most `size` characters."""
    start = 0
    while start < len(text):
        ahead = text[start : start + 2 * size]
        surplus = next(islice(_MARK.finditer(ahead), _PART_MARKS, None), None)
        end = min(size, surplus.start()) if surplus else size
        if end < len(ahead):
            end = _boundary(ahead, end)
        yield ahead[:end]
        start += end


def _boundary(text: str, limit: int) -> int:
    """The best place to cut at or before `limit`, outside links and code spans if possible."""
    masked = _WHOLE.sub(lambda found: "\1" + "\0" * (len(found[0]) - 1), text)
    for boundary in _BOUNDARIES:
        if ends := [found.end() for found in boundary.finditer(masked, limit // 2, limit)]:
            return ends[-1]
    link = masked.rfind("\1", 0, limit)
    return link if masked[limit] == "\0" and link > 0 else limit
