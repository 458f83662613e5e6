"""Long text, a page at a time."""

from agents.tools.tool import ToolError

PAGE = 20_000  # characters


def page_of(text: str, page: int, size: int = PAGE) -> tuple[str, str]:
    """The page, cut at a line's end or else between words, and a line on how to get the rest."""
    cuts = [0]
    while len(text) - cuts[-1] > size:
        start, end = cuts[-1] + size // 2, cuts[-1] + size
        cuts.append(text.rfind("\n", start, end) + 1 or text.rfind(" ", start, end) + 1 or end)
    count = len(cuts)
    if page > count:
        raise ToolError(f"There is no page {page}: the last is page {count}.")
    if count == 1:
        return text, ""
    start, end = [*cuts, len(text)][page - 1 : page + 1]
    line = text.count("\n", 0, start) + 1
    rest = f" For more, call again with page={page + 1}." if page < count else ""
    return text[start:end], f"\n[Page {page} of {count}, from line {line}.{rest}]"
