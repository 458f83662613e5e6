"""A program: a page's bytes on standard input, its main text on standard output.

A hostile page can keep a parser busy for minutes, and only a process can be stopped.
"""

import resource
import sys
from contextlib import suppress
from itertools import islice

OTHER_LINKS = 80


def main_text(data: bytes, kind: str, charset: str, url: str) -> str:
    import trafilatura
    from bs4 import UnicodeDammit

    is_html = kind == "html"
    declared = [charset] if charset else []
    text = UnicodeDammit(data, declared, is_html=is_html).unicode_markup or ""
    if not is_html:
        return text
    tree = trafilatura.load_html(text)
    if tree is None:
        return text
    tree.make_links_absolute(url, handle_failures="discard")
    title = " ".join((tree.findtext(".//title") or "").split())
    labels = {a.get("href", ""): " ".join(a.text_content().split()) for a in tree.iter("a")}
    body = trafilatura.extract(
        tree, output_format="markdown", include_links=True, favor_recall=True
    )
    return f"{title}\n\n{body}{_other_links(labels, body)}".strip() if body else ""


def _other_links(labels: dict[str, str], body: str) -> str:
    """On a home page or an index, the links that extraction drops are the way on."""
    others = (
        f"\n- [{label[:80]}]({link})"
        for link, label in labels.items()
        if label and link.startswith("http") and "#" not in link and f"({link})" not in body
    )
    listed = "".join(islice(others, OTHER_LINKS))
    return f"\n\nOther links:{listed}" if listed else ""


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    sys.stdout.buffer.write(
        main_text(sys.stdin.buffer.read(), *sys.argv[1:]).encode(errors="replace")
    )
