"""Splits Markdown into texts that each fit in a Slack message and read well alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bot.threads.markdown_cuts import PAGE_BLOCKS, PAGE_CHARS, PART_CHARS, cut, marks
from bot.threads.markdown_parser import blocks
from bot.threads.markdown_tables import possible_tables, table_fits, table_parts

if TYPE_CHECKING:
    from markdown_it.token import Token

# Slack makes a block of each of these, and another of the text that follows it.
_OWN_BLOCK = ("heading_open", "hr", "fence", "code_block", "table", "blockquote_open")
_MAYBE_OWN_BLOCK = re.compile(r"#+|```|~~~|>|^ {4}|\t|[-=] *\|? *$|[*_] *[*_] *[*_]", re.MULTILINE)
_LISTS = ("bullet_list_open", "ordered_list_open")
_MARKER = re.compile(r" *(?:[-+*]|\d+[.)])(?: {1,4}(?! )|[ \t]?)")
_DEEPEST = 4  # each level of an oversized list or quote is parsed again
_STACKED_HEADINGS = 3  # any more, and a run of headings would take a page each


@dataclass(frozen=True)
class _Piece:
    """Whole lines that stay on one page, and the number of blocks that Slack makes of them."""

    text: str
    blocks: int
    heading: bool = False

    @property
    def fits(self) -> bool:
        return len(self.text) <= PAGE_CHARS and self.blocks <= PAGE_BLOCKS


def split(text: str) -> list[str]:
    if _plainly_fits(text):
        return [text]
    pages: list[list[_Piece]] = [[]]
    chars = count = 0
    for piece in _pieces(text, 0):
        if chars + len(piece.text) > PAGE_CHARS or count + piece.blocks > PAGE_BLOCKS:
            pages.append(_take_headings(pages[-1], piece))
            chars = sum(len(moved.text) for moved in pages[-1])
            count = sum(moved.blocks for moved in pages[-1])
        pages[-1].append(piece)
        chars, count = chars + len(piece.text), count + piece.blocks
    return ["".join(piece.text for piece in page) for page in pages]


def _plainly_fits(text: str) -> bool:
    """Spares most replies the parser, by counting too much rather than too little."""
    return (
        len(text) <= PAGE_CHARS
        and 2 * len(_MAYBE_OWN_BLOCK.findall(text)) <= PAGE_BLOCKS
        and marks(text) <= PAGE_BLOCKS
        and all(map(table_fits, possible_tables(text)))
    )


def _take_headings(page: list[_Piece], following: _Piece) -> list[_Piece]:
    """Remove and return the headings that end a page, if they fit with what they head."""
    taken: list[_Piece] = []
    while len(page) > 1 and page[-1].heading and len(taken) < _STACKED_HEADINGS:
        following = _Piece(page[-1].text + following.text, page[-1].blocks + following.blocks)
        if not following.fits:
            break
        taken.insert(0, page.pop())
    return taken


def _pieces(text: str, depth: int) -> Iterator[_Piece]:
    for source, tokens in _sections(text):
        kind = tokens[0].type if tokens else ""
        count = max(marks(source), 2 * sum(token.type in _OWN_BLOCK for token in tokens))
        whole = _Piece(source, count, heading=kind == "heading_open")
        tables = [token.content.split("\n") for token in tokens if token.type == "table"]
        # A fence that relied on its list item or quote to close it needs closing.
        if whole.fits and all(map(table_fits, tables)) and not (depth and kind == "fence"):
            yield whole
        elif kind in ("fence", "code_block"):
            yield from _code(tokens[0].content, tokens[0].info.strip())
        elif kind == "table":
            yield from (_Piece(f"\n{part}\n\n", 2) for part in table_parts(tables[0]))
        elif kind not in ("list_item_open", "blockquote_open"):
            yield from (_Piece(f"{part}\n", marks(part) + 2) for part in cut(source))
        elif depth == _DEEPEST:
            yield from _code(source, "")
        else:
            yield from (_item if kind == "list_item_open" else _quote)(source, depth + 1)


def _sections(text: str) -> "Iterator[tuple[str, list[Token]]]":
    """Each outermost block or list item with its tokens, and any other lines with none."""
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
    groups: list[list[Token]] = []
    for token in blocks("".join(lines)):
        if token.map and token.type not in _LISTS:
            if token.level == 0 or (token.level == 1 and token.type == "list_item_open"):
                groups.append([])
            groups[-1].append(token)
    done = 0
    for tokens in groups:
        start, end = tokens[0].map or (0, 0)
        if done < start:
            yield "".join(lines[done:start]), []
        while end < len(lines) and not lines[end].strip(" \t\n"):
            end += 1
        yield "".join(lines[start:end]), tokens
        done = end
    if done < len(lines):
        yield "".join(lines[done:]), []


def _code(code: str, language: str, size: int = PART_CHARS) -> Iterator[_Piece]:
    if len(language) > 100 or "`" in language:
        code, language = f"{language}\n{code}", ""
    for part in cut(code or "\n", size):
        fence = "`" + max(re.findall("``+", part), key=len, default="``")
        body = part.removesuffix("\n")
        piece = _Piece(f"{fence}{language}\n{body}\n{fence}\n\n", marks(part) + 2)
        yield from [piece] if piece.fits else _code(part, language, size // 3)


def _item(source: str, depth: int) -> Iterator[_Piece]:
    """The item's first piece keeps its marker; the rest stand alone, as a page may open on any."""
    found = _MARKER.match(source)
    marker = found[0] if found else ""
    inner = re.sub(rf"\n(?:\t| {{1,{len(marker)}}})", "\n", source[len(marker) :])
    first, *rest = _pieces(inner + "\n", depth)
    indented = re.sub(r"\n(?=.)", "\n" + " " * len(marker), first.text.lstrip("\n"))
    marked = replace(first, text=marker + indented)
    yield from [marked] if marked.fits else [_Piece(f"{marker}\n\n", 0), first]
    yield from rest


def _quote(source: str, depth: int) -> Iterator[_Piece]:
    for piece in _pieces(re.sub(r"(?m)^ *> ?", "", source), depth):
        quoted = replace(piece, text=re.sub(r"(?m)^(?!\Z)", "> ", piece.text))
        yield quoted if quoted.fits else piece
    yield _Piece("\n", 0)
