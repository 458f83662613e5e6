"""What `try` shows: progress on stderr, and the answer alone on stdout."""

import io
import os
import re
import sys
import time
from collections.abc import Sequence

from rich.console import Console
from rich.markdown import Markdown
from rich.text import Text

from agents.memory.entries import Recollection
from bot.wording import Words

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Without the characters that would command a terminal."""
    return _CONTROL.sub("", text)


class _Progress(Console):
    def on_broken_pipe(self) -> None:
        """Nobody watches the progress any more, but the answer may still be wanted."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Screen:
    def __init__(self) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a locale may lack the answer's characters
            encoding = None if sys.stdout.isatty() else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="replace")
        self._progress = _Progress(file=sys.stderr, highlight=False)
        self._output = Console(file=sys.stdout, highlight=False)

    def say(self, line: str) -> None:
        self._progress.print(Text(inert(line), "dim"), soft_wrap=True)

    def show(
        self, words: Words, recalled: Sequence[Recollection] = (), *, answer: bool = False
    ) -> None:
        self._progress.print()
        if words.title:
            self._progress.print(Text(inert(words.title), "bold"), soft_wrap=True)
        if words.body:
            _markdown(self._output if answer else self._progress, words.body)
        for line in words.lines:
            self._progress.print(Text(inert(line)), soft_wrap=True)
        for memory in recalled:
            day = time.strftime("%d %b", time.localtime(memory.created_at)).lstrip("0")
            self.say(f"Recalled: {' '.join(memory.title.split())[:70]}, {day}")
        if words.footer:
            self.say(words.footer)


def _markdown(console: Console, text: str) -> None:
    if console.is_terminal:
        console.print(Markdown(inert(text), hyperlinks=False))
    else:
        print(inert(text), file=console.file, flush=True)  # rich would expand its tabs
