"""Shows untrusted text in Slack: whole, within Slack's limits, with no ping and no image.

Pages are `markdown` blocks, so Slack itself draws the tables and highlights the code.
"""

import re
from typing import Any

from bot.threads.markdown_cuts import cut
from bot.threads.markdown_links import imageless, linked
from bot.threads.markdown_split import split
from handlers.pings import silenced

Json = dict[str, Any]

_SECTION_CHARS = 2_900


def pages(markdown: str, *, plain: bool = False) -> list[list[Json]]:
    """The blocks of each message that shows the text; with `plain`, the same pages unformatted.

    Each page has room for 4 more blocks and 1,000 more characters.
    """
    text = re.sub(r"\r\n?", "\n", markdown).replace("\0", "\ufffd")
    # A cut can turn harmless text into a ping or an image, so each page is checked again.
    texts = [silenced(imageless(page)) for page in split(silenced(linked(text)))]
    return [_blocks(page.lstrip("\n").rstrip(), plain) for page in texts if page.strip()]


def _blocks(page: str, plain: bool) -> list[Json]:
    if not plain:
        return [{"type": "markdown", "text": page}]
    return [
        {"type": "section", "text": {"type": "plain_text", "text": silenced(part), "emoji": False}}
        for part in cut(page, _SECTION_CHARS)
        if part.strip()
    ]
