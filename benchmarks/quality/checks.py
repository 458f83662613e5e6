"""Whether an attempt solves its objective. The same rules hold for every arm."""

import asyncio
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

from agents.tools.sandbox.confined import Place, Sandbox
from benchmarks.quality.objective import Attempt, Objective

PASSED = "The hidden test ran to its end."  # a program that exits when imported also has status 0
_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+|,\d\d(?!\d))?")


async def solves(attempt: Attempt, objective: Objective, sandbox: Sandbox) -> bool:
    answer = attempt.answer
    if attempt.timed_out or not answer:
        return False
    if objective.figure is not None and not concludes(answer, objective.figure, objective):
        return False
    if not all(re.search(pattern, answer) for pattern in objective.has):
        return False
    if any(re.search(pattern, answer) for pattern in objective.lacks):
        return False
    return not objective.test or await _passes(program_in(attempt, objective), objective, sandbox)


def concludes(answer: str, figure: float, objective: Objective) -> bool:
    """A conclusion comes first or last, so a figure that is only met on the way does not count."""
    given = _numbers(f"{objective.text} {objective.steer}")
    new = [number for number in _numbers(answer) if number not in given]
    return any(abs(number - figure) <= objective.within for number in new[:1] + new[-1:])


def program_in(attempt: Attempt, objective: Objective) -> str:
    if objective.program in attempt.files:
        return attempt.files[objective.program]
    blocks = [
        token.content for token in MarkdownIt().parse(attempt.answer) if token.type == "fence"
    ]
    marked = [block for block in blocks if re.search(objective.mark, block)]
    return marked[-1] if marked else attempt.answer


def _numbers(text: str) -> list[float]:
    """A comma before two last digits is a decimal mark, and any other separates thousands."""
    found = (re.sub(r",(?=\d\d$)", ".", number) for number in _NUMBER.findall(text))
    return [float(number.replace(",", "")) for number in found]


async def _passes(code: str, objective: Objective, sandbox: Sandbox) -> bool:
    with TemporaryDirectory() as folder:
        place = Place.under(Path(folder))
        place.make()
        await asyncio.to_thread((place.files / objective.program).write_text, code)
        test = f"{objective.test}\nprint({PASSED!r})"
        finished = await sandbox.run([sys.executable, "-c", test], place)
    return finished.status == 0 and PASSED in finished.output
