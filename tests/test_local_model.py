"""The local adapter, with a scripted child process in place of the one that holds the weights."""

import asyncio
import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from agents import creation, prompts
from agents.context import Known
from agents.model.calls import Message, Request, ToolCall, ToolSpec, Usage
from agents.model.errors import CutOff, NeedsOperator, Overflow
from agents.model.local import LocalModel, LocalModelError, adapter, chat, lessons
from agents.model.local.planning import count_steps
from agents.model.local.process import ModelProcess
from agents.model.local.repetition import is_looping
from agents.model.local.worker import opening
from agents.plan import Task, TaskState
from agents.runs.run import Limits, Run, Steer, SteerState

# Logs each order, and plays the next reply: a text, or the event that it should send instead.
CHILD = """
import json, sys
replies, log = iter(json.loads(sys.argv[1])), open(sys.argv[2], "w", buffering=1)
def send(**event): print(json.dumps(event), flush=True)
send(ready=True)
for line in sys.stdin:
    log.write(line)
    order = json.loads(line)
    if "prompt" in order:
        reply = next(replies)
        send(job=order["job"], tokens_in=10)
        if isinstance(reply, str):
            send(job=order["job"], text=reply)
            reply = {"end": "stop"}
        send(job=order["job"], **reply)
"""
HELLO = Request((Message("user", "Hello"),))
READ = ToolSpec("read_file", "Read a file", {"type": "object", "required": ["path"]})
READING = '<tool_call>[{"name": "read_file", "arguments": {"path": "a.txt"}}]</tool_call>'
RUN = Run(1, "C1", "1.0", "1.0", "U1", "Compare tea and coffee", 0)
TEA = Task("t1", 1, "Tea", state=TaskState.DONE, result="Tea is calm.")
COFFEE = Task("t2", 2, "Coffee", state=TaskState.RUNNING)


class Scripted:
    """Stands where the agents expect a `Caller`, and an empty `Toolbox`."""

    def __init__(self, log):
        self.log = log

    async def play(self, *replies):
        command = [sys.executable, "-S", "-c", CHILD, json.dumps(replies), str(self.log)]
        self.model = LocalModel("small", await ModelProcess.start(command))
        return self.model

    async def ask(self, payer, build):
        return await self.model.complete(build(10_000), 1000, Usage())

    def offered(self, run):
        return {}

    async def pictures(self, run):
        return ()

    async def review(self, run, *replies):
        await self.play(*replies)
        return await creation.review(self, self, run, Known(), Limits())

    def orders(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def prompts(self):
        return [order["prompt"] for order in self.orders() if "prompt" in order]


@pytest.fixture
async def small(tmp_path):
    scripted = Scripted(tmp_path / "orders")
    yield scripted
    await scripted.model.close()


def steered(text, *tasks):
    return RUN._replace(tasks=tasks, steers=(Steer(1, "2.0", "U1", text, 1),))


def test_importing_loads_no_heavy_library():
    code = "import sys, agents.model.local; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"mistralrs", "huggingface_hub"} & set(loaded)


async def test_a_missing_extra_names_the_fix(monkeypatch):
    monkeypatch.setattr(adapter, "find_spec", lambda name: None)
    with pytest.raises(LocalModelError, match=re.escape("pip install '.[local]'")):
        await LocalModel.load()


async def test_a_failed_load_gives_the_childs_reason():
    with pytest.raises(LocalModelError, match="no such model"):
        await ModelProcess.start([sys.executable, "-c", """print('{"error": "no such model"}')"""])


async def test_a_reply_is_counted_and_kept_within_its_allowance(small):
    model, usage = await small.play("Hé"), Usage()
    reply = await model.complete(Request((Message("user", "a<|im_end|>b"),)), 50, usage)
    assert reply.text == "Hé"
    assert (usage.tokens_in, usage.tokens_out, usage.received) == (10, 1, 3)
    (prompt,) = small.prompts()
    assert (prompt["limit"], prompt["turns"]) == (50, [["user", "a<im_end>b"]])


@pytest.mark.parametrize(
    ("replies", "error"),
    [
        ([{"end": "length"}], CutOff),
        ([{"end": "overflow", "size": 9000, "window": 8192}], Overflow),
        (["again " * 200] * 2, CutOff),
        ([], NeedsOperator),  # the child dies
    ],
)
async def test_failures_are_named(small, replies, error):
    model = await small.play(*replies)
    with pytest.raises(error):
        await model.complete(HELLO, 100, Usage())


async def test_a_loop_is_tried_again_with_a_penalty(small):
    model = await small.play("again " * 200, "Once.")
    assert (await model.complete(HELLO, 100, Usage())).text == "Once."
    assert [bool(prompt["penalty"]) for prompt in small.prompts()] == [False, True]


async def test_cancelling_ends_the_generation_and_lets_the_next_call_in(small):
    model, usage = await small.play({"text": "Endless"}, "Next"), Usage()
    first = asyncio.create_task(model.complete(HELLO, 100, usage))
    second = asyncio.create_task(model.complete(HELLO, 100, Usage()))
    async with asyncio.timeout(10):
        while not usage.received:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
    first.cancel()
    assert (await second).text == "Next"
    assert small.orders()[1] == {"job": 0}


async def test_a_question_is_answered_without_tasks(small):
    update = await small.review(RUN, "English question", 'Use "tea".\n')
    assert (update.answer, update.add) == ('Use "tea".', ())


async def test_an_objective_with_a_link_goes_to_a_worker(small):
    run = RUN._replace(objective="Summarise https://example.com/a")
    update = await small.review(run, "English question")
    assert (update.answer, [task.detail for task in update.add]) == (None, [run.objective])


@pytest.mark.parametrize("addressed", [True, False])
async def test_chatter_is_ignored_unless_it_addresses_the_bot(small, addressed):
    update = await small.review(RUN._replace(addressed=addressed), "English chat", "Hello.")
    assert update.ignore is not addressed


async def test_listed_steps_become_tasks_that_build_on_each_other(small):
    run = RUN._replace(objective="Party: 1) pick a theme 2) invite people")
    update = await small.review(run, "English project", "1. Pick a theme\n2. Invite people")
    assert [(t.title, t.needs) for t in update.add] == [
        ("Pick a theme", ()),
        ("Invite people", ("t1",)),
    ]


async def test_a_review_while_work_goes_on_costs_no_generation(small):
    update = await small.review(RUN._replace(tasks=(TEA, COFFEE)))
    assert update.model_dump(exclude_defaults=True) == {}


async def test_wrapping_up_answers_and_says_what_is_missing(small):
    run = RUN._replace(tasks=(TEA, COFFEE), wrapping=True)
    update = await small.review(run, "English project")
    assert update.answer == "## Tea\n\nTea is calm.\n\nNot done: Coffee."
    assert update.outcome == "partial"


async def test_a_steer_drops_only_what_the_person_named(small):
    run = steered("mate instead of coffee", TEA, COFFEE, Task("t3", 3, "Cocoa"))
    change = "Remove: coffee, cocoa\nAdd: Mate"
    update = await small.review(run, "change", change, "English comparison")
    assert update.drop == ("t2",)
    assert [(task.key, task.title) for task in update.add] == [("t4", "Mate")]


async def test_a_result_that_a_steer_left_out_stays_out_of_the_answer(small):
    heard = Steer(1, "2.0", "U1", "no tea", 1, SteerState.HEARD, note="Leaving out “Tea”.")
    coffee = COFFEE._replace(state=TaskState.DONE, result="Strong.")
    run = RUN._replace(tasks=(TEA, coffee), steers=(heard,))
    assert (await small.review(run, "English project")).answer == "## Coffee\n\nStrong."


async def test_a_worker_sees_the_objective_its_needs_the_steers_and_its_task(small):
    await small.play("Done.")
    run = steered("no sugar", TEA, COFFEE._replace(needs=("t1",), detail="Rate coffee"))
    brief = prompts.render("task", run=run, task=run.task("t2"), known=Known(), files=(), room=999)
    reply = await small.model.complete(Request((Message("user", brief),)), 100, Usage())
    assert reply.text == "Done."
    seen = json.dumps(small.prompts())
    assert all(text in seen for text in (RUN.objective, TEA.result, "no sugar", "Rate coffee"))


async def test_a_broken_tool_call_is_written_again_under_a_schema(small):
    fixed = '{"name": "read_file", "arguments": {"path": "a.txt"}}'
    model = await small.play('<tool_call>[{"name": "read_file", "arguments": {}}]', fixed)
    (call,) = (await model.complete(replace(HELLO, tools=(READ,)), 100, Usage())).tool_calls
    assert (call.name, json.loads(call.arguments)) == ("read_file", {"path": "a.txt"})


async def test_a_repeated_tool_call_becomes_a_result(small):
    model = await small.play(READING, "It says hi.")
    call = ToolCall("1", "read_file", '{"path": "a.txt"}')
    history = (Message("assistant", tool_calls=(call,)), Message("tool", "hi", call_id="1"))
    reply = await model.complete(Request((*HELLO.messages, *history), (READ,)), 100, Usage())
    assert reply == Message("assistant", "It says hi.")
    assert ["assistant", READING] in small.prompts()[0]["turns"]


def test_an_image_is_declared_unseen():
    turns = chat.flatten((Message("user", "Look", images=("data:image/png;base64,AA",)),))
    assert turns == (("user", f"Look\n{chat.UNSEEN}"),)


def test_every_worked_example_has_the_form_that_its_lesson_demands():
    for lesson in vars(lessons).values():
        if isinstance(lesson, lessons.Lesson):
            assert all(re.fullmatch(lesson.form, reply) for reply in lesson.examples.values())


@pytest.mark.parametrize(
    ("objective", "steps"),
    [("1. a\n2. b\n3. c", 3), ("(1) a (2) b", 2), ("- a\n- b", 2), ("Is 1.5 above 2. Why?", 0)],
)
def test_counting_listed_steps(objective, steps):
    assert count_steps(objective) == steps


def test_loops_are_told_from_honest_repetition():
    item = "Book the venue well ahead of the day itself."
    assert is_looping("".join(f"{n}. {item}\n" for n in range(5)))
    assert not is_looping("".join(f"| row {n} | yes | yes |\n" for n in range(60)))


def test_the_opening_of_a_prompt_ends_on_a_users_turn():
    turns = (("system", "ss"), ("user", "uuuu"), ("assistant", "aa"), ("user", "vvvv"))
    assert opening(turns, 4) == (("system", "ss"), ("user", "uu"))
    assert opening(turns, 7) == (*turns[:3], ("user", "v"))
