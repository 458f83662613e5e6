"""Untrusted text as a line of mrkdwn that neither notifies, links nor styles."""

import html
import re

from handlers.pings import silenced

# mrkdwn has no way to escape its style marks, so look-alikes stand in for them.
_LOOK_ALIKES = str.maketrans("*~`_", "∗∼ˋˍ")
_STYLE = re.compile(r"(?<=[^\W_])_+(?=[^\W_])|([*~`]|_+)")


def escape(text: str) -> str:
    """The text as one inert line of mrkdwn, which may be up to five times as long."""
    line = silenced(" ".join(text.split()))
    line = _STYLE.sub(
        lambda found: found[1].translate(_LOOK_ALIKES) if found[1] else found[0], line
    )
    return html.escape(line, quote=False)


def short(text: str, most: int) -> str:
    """Escaped, and then no longer than `most`."""
    length = len(text)
    while len(line := escape(text[:length] + "…" * (length < len(text)))) > most:
        length = min(length - 1, length * most // len(line))
    return line
