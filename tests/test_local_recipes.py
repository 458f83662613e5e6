"""The local recipes, in the real engine and sandbox. Only the generated text is scripted."""

import io
import json
import sys

import pandas as pd
import pytest

from agents.model.local import LocalModel, coding
from agents.model.local.process import ModelProcess
from benchmarks.quality import taskthread
from benchmarks.quality.objective import Objective
from bot.settings import Settings
from tests.test_local_model import CHILD
from tests.tools.sandboxes import sandbox_of


@pytest.fixture
async def attempt(world, monkeypatch):
    await sandbox_of("bubblewrap", world.folder)
    log = world.folder / "orders"

    async def attempt(replies, **objective):
        async def load(name):
            command = [sys.executable, "-S", "-c", CHILD, json.dumps(replies), str(log)]
            return LocalModel(name, await ModelProcess.start(command))

        monkeypatch.setattr(LocalModel, "load", load)
        environment = world.environment(model="local", embedding_model="small")
        async with taskthread.open_arm(Settings.load(environment, log.with_name("no")), 20) as arm:
            return await arm(Objective(name="", kind="", **objective)), log.read_text()

    return attempt


def fenced(code):
    return f"```python\n{code}\n```"


async def test_a_sum_is_run_and_its_error_is_shown_for_another_try(attempt):
    replies = ["English calculation", fenced("print(six * 7)"), fenced("print(6 * 7)")]
    made, prompts = await attempt(replies, text="What is six times seven?")
    assert made.answer == "```\n42\n```"
    assert "NameError" in prompts


async def test_a_sum_that_never_runs_is_not_guessed(attempt):
    made, _ = await attempt(["English calculation", *[fenced("1 / 0")] * 3], text="1 by 0?")
    assert made.answer.startswith("I could not") and "ZeroDivisionError" in made.answer


async def test_a_fix_is_checked_against_the_example_and_shared(attempt):
    wrong, right = "def twice(n): return n + 2", "def twice(n): return n * 2"
    replies = ["English code", fenced(wrong), "twice(5)\n10", fenced(right)]
    files = {"a.py": "def twice(n): return n"}
    made, prompts = await attempt(replies, text="twice(5) should be 10", files=files)
    assert made.files == {"a.py": f"{right}\n"}
    assert made.answer.startswith("This check passed")
    assert "got 7, but it should be 10" in prompts


async def test_an_example_that_the_person_did_not_give_is_no_check(attempt):
    replies = ["English code", fenced("def twice(n): return n * 2"), "twice(5)\n11"]
    files = {"a.py": "def twice(n): return n"}
    made, _ = await attempt(replies, text="twice(5) should be 10", files=files)
    assert made.answer.startswith("This check passed") and "python a.py" in made.answer


async def test_the_same_job_on_a_new_file_reuses_the_script_that_worked(attempt):
    script = fenced("import pandas as pd\ndf = pd.read_csv('a.csv')\nprint(df.n.sum())")
    job = {"text": "Total the attached numbers"}
    first = Objective(name="", kind="", files={"a.csv": "n\n1\n2\n"}, **job)
    replies = ["English calculation", script, "English calculation"]
    made, _ = await attempt(replies, files={"a.csv": "n\n30\n40\n"}, first=first, **job)
    assert (made.first.answer, made.answer) == ("```\n3\n```", "```\n70\n```")
    assert made.calls < made.first.calls


async def test_a_script_is_not_reused_on_a_table_of_another_form(attempt):
    script = "import pandas as pd\ndf = pd.read_csv('a.csv'){}\nprint(df.n.sum())"
    job, kind = {"text": "Total the attached numbers"}, "English calculation"
    first = Objective(name="", kind="", files={"a.csv": "a,n\nx,1\n"}, **job)
    replies = [kind, fenced(script.format("")), kind, fenced(script.format(".iloc[:-1]"))]
    made, _ = await attempt(replies, files={"a.csv": "a,n\nx,5\nTotal,5\n"}, first=first, **job)
    assert made.answer == "```\n5\n```\nI skipped the last row, a total."


async def test_prose_that_never_ends_is_shown_as_cut_short(attempt):
    made, _ = await attempt(["German question", *["wieder " * 200] * 2], text="Warum?")
    assert made.answer.startswith("wieder") and "Cut short" in made.answer


@pytest.mark.parametrize(
    "text", ["a,n\nx,1200.5\n", "a;n\nx;1200.5\n", "a;n\nx;1.200,50\n", "a\tn\nx\t1200,5\n"]
)
def test_a_table_is_loaded_with_its_own_separator_and_decimal_mark(text):
    call = coding.reader("a.csv", text).replace("'a.csv'", "file")
    assert eval(call, {"pd": pd, "file": io.StringIO(text)}).n[0] == 1200.5
