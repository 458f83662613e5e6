"""`/taskthread memory`, `skills`, `tools`, `remember` and `forget`."""

import pytest

from agents.runs import paging
from tests.learning.ways import TOPIC, WORKED, at_rest, done, offered, save, skill, sql
from tests.private import reply_to
from tests.standins.script import Steer, Task
from tests.standins.slack_rules import shown
from tests.world import until


@pytest.fixture(autouse=True)
def one_row_to_a_page(monkeypatch):
    monkeypatch.setattr(paging, "PAGE", 0)


async def ask(world, text, **options):
    return await reply_to(world, world.slack.command, text, **options)


async def test_entries_are_listed_with_their_source_and_can_be_forgotten(world):
    await world.start()
    task = Task("a", result="penguins huddle <!channel>", calls=[WORKED, save()])
    run = await done(world, task, skills=[skill("TIP")])
    found = shown(await ask(world, "memory Penguins"))
    assert "huddle" in found and "<!channel>" not in found and "ANS" not in found
    assert "ANS" in shown(await ask(world, "memory invoices totals quarterly overdue"))
    assert "nothing" in shown(await ask(world, "memory", channel="C2"))
    for word, mark in (("skills", "TIP"), ("tools", "add_vat")):
        listing = await ask(world, word)
        assert mark in shown(listing) and run.ts.replace(".", "") in shown(listing)
        elsewhere = await reply_to(world, world.slack.press, "Forget", listing, channel="C2")
        assert "no such entry" in shown(elsewhere)
        assert "Forgotten" in shown(await reply_to(world, world.slack.press, "Forget", listing))
        assert mark not in await offered(world)


async def test_a_search_lists_no_outdated_version(world):
    await world.start()
    await done(world, Task("a", calls=[save(about="Levy"), save(about="Double")]))
    assert "version 2" in shown(await ask(world, "tools Double"))
    assert "version 1" not in shown(await ask(world, "tools Levy"))


async def test_the_files_of_a_forgotten_run_reach_no_later_one(world):
    await world.start()
    await done(world, Task("a", calls=[("write_file", {"path": "old.txt", "content": "x"})]))
    await ask(world, "forget everything confirm")
    later = await done(world, Task("a", calls=[("bring_files", {"run": 1})]))
    assert "There is none" in later.outputs("a")[0]


async def test_a_long_list_has_pages(world):
    await world.start()
    for number in range(11):
        await ask(world, f"remember rule{number}!")
    first = await ask(world, "memory")
    second = shown(await reply_to(world, world.slack.press, "More", first))
    assert "rule0!" in second and "rule0!" not in shown(first) and "rule1!" not in second


async def test_a_note_is_announced_and_reaches_every_run_even_in_an_outage(world):
    world.openai.embeddings_down = True
    await world.start()
    await ask(world, "remember Prices in EUROS &amp; <!channel>")
    [announcement] = world.slack.channels["C1"].values()
    assert "EUROS &" in shown(announcement) and "@channel" not in shown(announcement)
    assert "already" in shown(await ask(world, "remember Prices in EUROS &amp; <!channel>"))
    assert "limit" in shown(await ask(world, "remember " + "x" * 1001))
    here, there = world.post([Task("a")]), world.post([Task("a")], channel="C2")
    await here.answered()
    await there.answered()
    assert all("EUROS" in call.text for call in here.script.calls) and "EUROS" not in there.prompts
    world.slack.delete("C1", announcement["ts"])
    await until(lambda: not sql(world, "SELECT 1 FROM memories WHERE kind = 'note'"))


async def test_a_wipe_empties_the_channel_and_no_earlier_run_refills_it(world):
    await world.start(pinecone=True)
    ended = await done(world, Task("a", calls=[WORKED]), skills=[skill("TIP")])
    await done(world, channel="C2")
    busy = world.post([Task("a", held=True, calls=[save()])], TOPIC)
    await busy.working_on("a")
    assert "Nothing was forgotten" in shown(await ask(world, "forget everything"))
    await ask(world, "forget everything confirm", user="UGUEST")
    assert len(world.pinecone.namespaces["T1-C1"]) == 3
    await ask(world, "forget everything confirm", user="U2")
    assert any(
        "member-u2" in shown(m) and "erased" in shown(m)
        for m in world.slack.channels["C1"].values()
    )
    busy.release()
    ended.steer(Steer())
    await busy.answered()
    await ended.answered()
    await at_rest(world)
    await until(lambda: not world.pinecone.namespaces["T1-C1"], "the vectors are deleted")
    assert sql(world, "SELECT channel FROM memories") == [("T1-C2",)]
    assert world.pinecone.namespaces["T1-C2"]
