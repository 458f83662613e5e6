"""Finds the blocks and the code in Markdown. The parser is imported when first needed."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_MARK = "\ue000"
_UNMARKED_LINES = 8  # how many lines without ">" may continue a quote


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import blockquote, table

    def whole_table(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
        """One token a table: the stock rule drops surplus cells and pads short rows."""
        found = table(state, start, end, True)
        if found and not silent:
            enders = state.md.block.ruler.getRules("blockquote")
            line = start + 2
            while line < end and not (
                state.isEmpty(line)
                or state.sCount[line] < state.blkIndent
                or state.is_code_block(line)
                or any(rule(state, line, end, True) for rule in enders)
            ):
                line += 1
            token = state.push("table", "", 0)
            token.map, state.line = [start, line], line
            token.content = state.getLines(start, line, state.blkIndent, False)
        return found

    def bounded_quote(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
        """The stock rule reads ahead to the next blank line, which can take quadratic time."""
        found = blockquote(state, start, end, True)
        if found and not silent:
            line, unmarked = start, 0
            while line < end and unmarked < _UNMARKED_LINES and not state.isEmpty(line):
                first = state.src[state.bMarks[line] + state.tShift[line]]
                unmarked += first != ">" or state.sCount[line] < state.blkIndent
                line += 1
            blockquote(state, start, line, False)
            if unmarked == _UNMARKED_LINES and state.line >= line:
                state.env["cut_short"] = True
        return found

    parser = MarkdownIt("commonmark", {"html": False})
    parser.disable(["inline", "image", "emphasis", "entity"])
    parser.block.ruler.at("table", whole_table, {"alt": ["paragraph", "reference"]})
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.at("blockquote", bounded_quote, {"alt": interrupts})
    parser.enable("table")
    # The first use compiles the rules, which is not safe once threads share the parser.
    parser.inline.parse("a", parser, {}, parser.parse("a"))
    return parser


def blocks(text: str) -> "list[Token]":
    """The block tokens, with inline content left unparsed."""
    return _parser().parse(text)


def definitions(text: str) -> dict[str, str]:
    """The address of each `[label]: address` line, by upper-case label."""
    found: dict[str, Any] = {}
    _parser().parse(text, found)
    return {label: link["href"] for label, link in found.get("references", {}).items()}


def cells(row: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", row.strip())
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", inner)]


def replace_in_prose(
    pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str
) -> str:
    """`pattern.sub`, except for the matches that end in code."""
    if not pattern.search(text):
        return text
    # Inline tokens have no positions, so each match carries its own through the parser.
    marked = pattern.sub(
        lambda found: f"{found[0][:-1]}{_MARK}{found.end()}{_MARK}{found[0][-1]}",
        text.replace(_MARK, "\ue001"),
    )
    in_code = {int(end) for code in _marked_code(marked) for end in code.split(_MARK)[1::2]}
    return pattern.sub(lambda found: found[0] if found.end() in in_code else replace(found), text)


def _marked_code(text: str) -> Iterator[str]:
    parser = _parser()
    notes: dict[str, Any] = {}
    tokens = parser.parse(text, notes)
    if "cut_short" in notes:  # Slack may read such a text differently, so none of it counts as code
        return
    for block in tokens:
        if block.type in ("fence", "code_block"):
            yield block.content
            continue
        parts = [block.content]
        if block.type == "table":
            parts = [cell for row in block.content.split("\n") for cell in cells(row)]
        for part in parts:
            if _MARK in part and "`" in part:
                spans = parser.inline.parse(part, parser, {}, [])
                yield from (span.content for span in spans if span.type == "code_inline")
