"""Tools that a task writes, in the real sandbox."""

from dataclasses import replace

import pytest

from agents.memory import ranking
from agents.tools.saved import signature
from agents.tools.tool import ToolError
from tests.learning.ways import done, save
from tests.standins.script import Task


async def test_a_tool_is_offered_from_the_next_step_and_only_in_its_channel(world):
    await world.start()
    first = await done(
        world,
        Task("a", calls=[save(), ("add_vat", {"net": "200"}), ("add_vat", {"net": "much"})]),
        Task("b", needs=("a",)),
    )
    assert ["add_vat" in call.tools for call in first.script.calls_for("a")[:2]] == [False, True]
    assert "238.0" in first.outputs("a")[1] and "Wrong arguments" in first.outputs("a")[2]
    assert "add_vat" in first.script.calls_for("b")[0].tools
    await world.restart()
    twice = save("twice", "add_vat(add_vat(net))", head="from add_vat import add_vat")
    later = await done(world, Task("a", calls=[twice, save(body="net * 2"), ("twice", {"net": 3})]))
    assert "add_vat: Add VAT" in later.script.calls_for("plan")[0].text
    assert "version 2" in later.outputs("a")[1] and "12.0" in later.outputs("a")[2]
    other = await done(world, Task("a", calls=[("add_vat", {"net": 1})]), channel="C2")
    assert "There is no tool" in other.outputs("a")[0]


async def test_only_a_test_that_proves_something_saves_a_tool(world):
    await world.start()
    outside = world.folder / "touched"
    refused = [
        (save(test="assert add_vat(100) == 120"), "the left side was 119.0"),
        (save(test="add_vat(1); assert True"), "proves nothing"),
        (save(test="def never():\n    assert add_vat(1)"), "proves nothing"),
        (save(test="def test_it():\n    assert add_vat(1) == 0"), "AssertionError"),
        (save(test="assert add_vat(1)\nclass TestIt: pass"), "TestIt cannot be run"),
        (save(test="raise SystemExit(0)"), "nothing was saved"),
        (save(head=f"open({str(outside)!r}, 'w')"), "nothing was saved"),
        (save("shell"), "Choose another name"),
        (save("mail__send"), "Choose another name"),
        (save("json"), "Choose another name"),
        (save("../x"), "letters, digits"),
    ]
    run = await done(world, Task("a", calls=[call for call, _ in refused]))
    for output, (_, words) in zip(run.outputs("a"), refused, strict=True):
        assert words in output
    first, *_, last = run.script.calls_for("a")
    assert first.tools == last.tools and not outside.exists()


async def test_of_many_tools_the_nearest_are_offered(world, monkeypatch):
    for name in ("agents.memory.memory", "agents.execution"):
        monkeypatch.setattr(f"{name}.TOOLS", replace(ranking.TOOLS, most=1))
    await world.start()
    await done(world, Task("a", calls=[save("old", about="Count penguins"), save("new")]))
    run = await done(world, Task("a", title="Count penguins"))
    assert {"old", "new"} & set(run.script.calls_for("a")[0].tools) == {"old"}


async def test_without_a_sandbox_no_saved_tool_is_offered(world, monkeypatch):
    async def none(*arguments):
        return None

    await world.start()
    await done(world, Task("a", calls=[save()]))
    monkeypatch.setattr("bot.tools.find_sandbox", none)
    await world.restart()
    run = await done(world, Task("a"))
    assert not {"save_tool", "add_vat"} & set(run.script.calls_for("a")[0].tools)
    assert "add_vat" not in run.prompts


def test_the_schema_follows_the_signature():
    code = "import a.b\ndef f(x: 'list[int]', y: Literal['p'] | None = None, *, z: dict): ..."
    declared = signature.read("f", code)
    assert declared.imports == {"a"} and declared.parameters["required"] == ["x", "z"]
    assert declared.parameters["properties"] == {
        "x": {"type": "array", "items": {"type": "integer"}},
        "y": {"anyOf": [{"enum": ["p"]}, {"type": "null"}], "description": "Default: None"},
        "z": {"type": "object", "additionalProperties": True},
    }


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def g(): ...", "must define"),
        ("def f(x): ...", "a type"),
        ("def f(*x: int): ...", "named parameters"),
        ("def f(x: pd.DataFrame): ...", "cannot take a DataFrame"),
        ("def f(", "not valid Python"),
        ("x = " + "-" * 40_000 + "1", "not valid Python"),
    ],
    ids=range(6),
)
def test_code_that_makes_no_tool_is_explained(code, words):
    with pytest.raises(ToolError, match=words):
        signature.read("f", code)
