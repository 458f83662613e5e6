"""Reshapes a table that Slack would refuse, or show with cells missing."""

import re
from collections.abc import Iterator

from bot.threads.markdown_cuts import PART_CHARS, cut
from bot.threads.markdown_parser import cells

_ROWS, _COLUMNS = 100, 20
_LONGEST_ROW, _WIDEST_ROW = 4_000, 200  # beyond these, a grid is no help to a reader
_DELIMITER = re.compile(r"[\s>|:-]*")


def table_fits(lines: list[str]) -> bool:
    """Whether a table is within Slack's limits and has a column for each cell."""
    if len(lines) - 1 > _ROWS:
        return False
    return max(len(cells(line)) for line in lines) <= len(cells(lines[1])) <= _COLUMNS


def possible_tables(text: str) -> Iterator[list[str]]:
    """The lines of whatever looks like a table, found without the parser."""
    for paragraph in text.split("\n\n"):
        lines = paragraph.strip("\n").split("\n")
        for number, line in enumerate(lines[1:]):
            if "|" in lines[number] and "-" in line and _DELIMITER.fullmatch(line):
                yield lines[number:]


def table_parts(lines: list[str]) -> Iterator[str]:
    """Tables that fit. Each repeats the header, and the first column too."""
    header, delimiter, *rows = map(cells, lines)
    width = max(map(len, [header, *rows]))
    if width > _WIDEST_ROW or max(map(len, lines)) > _LONGEST_ROW:
        yield from cut("\n\n".join(_line(row) for row in [header, *rows]))
        return
    header += [""] * (width - len(header))
    delimiter = [re.sub("-+", "---", cell) for cell in delimiter]
    delimiter += ["---"] * (width - len(delimiter))
    for first in range(1, max(width, 2), _COLUMNS - 1):
        top, rule, *body = (
            _line(row[:1] + row[first : first + _COLUMNS - 1])
            for row in [header, delimiter, *(row for row in rows if first == 1 or row[first:])]
        )
        part, size = [top, rule], len(top + rule)
        for line in body:
            if len(part) > _ROWS or size + len(line) > PART_CHARS:
                yield "\n".join(part)
                part, size = [top, rule], len(top + rule)
            part.append(line)
            size += len(line) + 1
        yield "\n".join(part)


def _line(row: list[str]) -> str:
    return f"| {' | '.join(row)} |"
