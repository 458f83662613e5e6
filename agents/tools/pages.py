"""Long text, a page at a time."""

from agents.tools.tool import ToolError

PAGE = 20_000  # characters


def page_of(text: str, page: int) -> str:
    """Text that fits one page is returned as it is. Pages end at a line's end where they can."""
    starts = [0]
    while len(text) - starts[-1] > PAGE:
        limit = starts[-1] + PAGE
        starts.append(text.rfind("\n", limit - PAGE // 2, limit) + 1 or limit)
    count = len(starts)
    if page > count:
        raise ToolError(f"There is no page {page}: the last is page {count}.")
    if count == 1:
        return text
    start, end = [*starts, len(text)][page - 1 : page + 1]
    line = text.count("\n", 0, start) + 1
    rest = f" Call read_file with page={page + 1} for more." if page < count else ""
    return f"{text[start:end]}\n[Page {page} of {count}, from line {line}.{rest}]"
