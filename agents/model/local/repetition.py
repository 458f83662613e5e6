"""Noticing that a small model has begun to repeat itself."""

import re
from collections import Counter

LONG_LINE = 40  # shorter lines repeat in honest code and tables
SPAN = 240


def is_looping(text: str) -> bool:
    # Numbers are left out of it, since a model counts up a list while it repeats the items.
    lines = Counter(re.sub(r"^\W*\d+\W+", "", line) for line in text.split("\n")[:-1])
    prose = (n for line, n in lines.items() if len(line) >= LONG_LINE and line[0].isalpha())
    if max(prose, default=0) >= 4:
        return True
    tail = text[-SPAN:]
    return len(tail) == SPAN and text.count(tail) >= 3
