"""👍, 👎 and deleted messages."""

import re
import time
from dataclasses import replace

import pytest

from tests.learning.ways import TOPIC, WORKED, at_rest, done, offered, save, skill, sql
from tests.standins.script import Steer, Task
from tests.standins.slack_workspace import BOT_USER
from tests.world import until


def vote(world, post, name, user="U1", kind="added", at=None):
    item = {"type": "message", "channel": "C1", "ts": post["ts"]}
    event = {"type": f"reaction_{kind}", "user": user, "reaction": name, "item": item}
    world.slack.event(event | {"item_user": BOT_USER, "event_ts": str(at or time.time())})


async def shown(world):
    await at_rest(world)
    return {
        row[0] for row in sql(world, "SELECT kind || ' ' || source FROM memories WHERE NOT hidden")
    }


async def test_a_thumbs_down_hides_what_was_learned_until_it_is_taken_back(world):
    await world.start()
    wrong = Task("a", title=TOPIC, result="WRONG " + "word " * 4000, calls=[WORKED, save()])
    run = await done(world, wrong, Task("b", title=TOPIC, result="RIGHT"), skills=[skill("TIP")])
    [(ts,), *_] = pages = sql(world, "SELECT id FROM messages WHERE about = 'a' ORDER BY id DESC")
    assert len(pages) > 1
    vote(world, {"ts": ts}, "thumbsdown::skin-tone-3")
    prompts = await offered(world)
    assert "RIGHT" in prompts
    assert not any(
        word in prompts for word in ("WRONG", "TIP", "add_vat", run.script.mark("ANS", 0))
    )
    vote(world, {"ts": ts}, "-1::skin-tone-3", kind="removed")
    prompts = await offered(world)
    assert all(word in prompts for word in ("TIP", "add_vat", run.script.mark("ANS", 0)))


async def test_votes_are_each_members_own_in_any_order(world):
    await world.start()
    [post] = (await done(world, Task("a"))).posts("RES", "a")
    now = time.time()
    vote(world, post, "-1", kind="removed", at=now + 1)
    for user in ("U1", "UGUEST", BOT_USER):
        vote(world, post, "-1", user, at=now)
    assert "result a" in await shown(world)
    for user in ("U2", "U3"):
        vote(world, post, "-1", user)
    vote(world, post, "-1", "U2", "removed")
    assert not await shown(world)


async def test_a_rejected_answer_spares_liked_results_and_its_successor(world):
    await world.start()
    run = await done(world, Task("a"), Task("b"))
    vote(world, run.posts("RES", "b")[0], "+1")
    vote(world, run.posts("ANS", 0)[0], "-1")
    assert await shown(world) == {"result b"}
    run.steer(Steer())
    await run.answered()
    assert await shown(world) == {"result a", "result b", "answer  answer 2"}


async def test_rejecting_a_result_that_was_redone_spares_the_corrected_answer(world):
    def redo(call, reply):
        return replace(reply, text=reply.text.replace('"replaces": null', '"replaces": "a"'))

    await world.start()
    run = await done(world, Task("a"), interfere=redo)
    run.steer(Steer(add=[Task("b")]))
    await run.answered()
    vote(world, run.posts("RES", "a")[0], "-1")
    assert await shown(world) == {"result b", "answer  answer 2"}


async def test_a_thread_that_was_deleted_during_downtime_is_forgotten(world):
    await world.start()
    run = world.post([Task("a"), Task("b", needs=("a",), held=True)])
    await run.working_on("b")
    await until(lambda: run.posts("RES", "a"))
    await world.stop()
    for reply in world.slack.threads.pop(("C1", run.ts)):
        del world.slack.channels["C1"][reply["ts"]]
    del world.slack.channels["C1"][run.ts]
    assert sql(world, "SELECT 1 FROM memories")
    await world.start()
    await until(lambda: not sql(world, "SELECT 1 FROM memories"), "it is forgotten")


async def test_a_thumbs_up_ranks_higher_and_each_memory_is_dated(world):
    await world.start()
    tasks = (
        Task("a", title=TOPIC, result="nearer"),
        Task("b", title=TOPIC, result="liked less near"),
    )
    run = await done(world, *tasks, text="Other")
    for kind, order in (("added", ["liked", "nearer"]), ("removed", ["nearer", "liked"])):
        vote(world, run.posts("RES", "b")[0], "+1", kind=kind)
        vote(world, run.posts("RES", "b")[0], "thumbsup", "U2", kind=kind)
        prompts = await offered(world)
        assert re.findall("liked|nearer", prompts)[:2] == order
    assert re.search(r'<memory from="[^"]+\d\d:\d\d:\d\d UTC"', prompts)


@pytest.mark.parametrize(
    ("deleted", "left"),
    [
        ("objective", set()),
        ("steer", {"result a"}),
        ("result", {"result b", "skill b"}),
        ("answer", {"result a", "result b"}),
    ],
)
async def test_a_deleted_message_takes_its_memories_along(world, deleted, left):
    world.pinecone.freshness = 0
    await world.start(pinecone=True)
    run = await done(world, Task("a"), skills=[skill("TIP")])
    steer = run.steer(Steer(add=[Task("b", calls=[WORKED])]))
    await run.answered()
    assert len(await shown(world)) == 4
    posts = {"result": run.posts("RES", "a")[0]["ts"], "answer": run.posts("ANS", 1)[0]["ts"]}
    world.slack.delete("C1", {"objective": run.ts, "steer": steer, **posts}[deleted])
    assert await shown(world) == left
    await world.stop()
    assert sum(map(len, world.pinecone.namespaces.values())) == len(left)
