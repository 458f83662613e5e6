"""One contract for both stores, then what only Pinecone and the embeddings server can get wrong."""

import asyncio
import json

import pytest
from sqlalchemy import delete

from agents.memory import rows
from agents.memory.batching import Batcher
from agents.memory.forgetting import forget_channel, forget_run
from agents.runs import channels
from agents.runs.tables import runs
from tests.memory_world import ASKER, FACT, OTHER, refusal, until
from tests.memory_world import world as world

both = pytest.mark.parametrize("world", ["embedded", "pinecone"], indirect=True)
pinecone_only = pytest.mark.parametrize("world", ["pinecone"], indirect=True)


@both
async def test_the_four_closest_come_first_in_one_embeddings_call(world):
    await world.start()
    extras = ["alpha bravo delta gamma", "alpha bravo delta", "alpha bravo", "alpha", ""]
    *related, other = await world.remember(*(f"{FACT} {extra}" for extra in extras), OTHER)
    calls = world.openai.embeddings
    found = await world.memory.recall("T-A", [FACT, OTHER, "nothing alike", ""], ASKER)
    assert found == [tuple(related[:0:-1]), (other,), (), ()]
    assert world.openai.embeddings == calls + 1


@both
async def test_only_other_runs_of_the_channel_count_and_only_while_they_exist(world):
    await world.start()
    earlier = await world.remember(f"{FACT} grows")
    assert await world.recall() == earlier
    await world.remember(FACT, channel="T-B", run=2)
    await world.remember(*[FACT] * 70, run=ASKER)
    later = await world.remember(FACT, run=3)
    assert await world.recall() == later + earlier
    await world.database.run(lambda sql: sql.execute(delete(runs).where(runs.c.id == 3)))
    assert await world.recall() == earlier


@both
async def test_a_channel_with_nothing_to_recall_asks_no_service(world):
    await world.start()
    await world.remember(FACT, run=ASKER)
    calls = world.openai.embeddings
    assert await world.recall() == []
    assert (world.openai.embeddings, world.pinecone.queries) == (calls, [])


@both
async def test_closing_writes_what_is_pending_and_a_restart_finds_it(world):
    await world.start()
    await world.remember(OTHER)
    ids = await world.add(FACT)
    await world.stop()
    await world.indexed(ids)
    await world.start()
    assert await world.recall() == ids


@both
async def test_a_change_of_model_rebuilds_and_never_mixes(world):
    await world.start("one")
    ids = await world.remember(FACT, f"{FACT} stuck")
    world.openai.refuse_embedding = lambda texts: (
        refusal(400, "No") if "stuck" in str(texts) else None
    )
    await world.start("two")
    await world.recalls(ids[:1])
    await world.start("text-embedding-3-small")  # another dimension too
    await world.recalls(ids[:1])


async def test_no_embedding_call_waits_for_another_to_end():
    class Slow:
        everyone = asyncio.Barrier(6)

        async def embed(self, texts):
            await self.everyone.wait()
            return texts

    batcher, asked = Batcher(Slow(), timeout=60), []
    for number in range(6):
        await until(lambda n=number: asyncio.sleep(0, Slow.everyone.n_waiting == n))
        asked += [asyncio.create_task(batcher.embed([f"{number}{part}"])) for part in "ab"]
    assert await asyncio.gather(*asked) == [[f"{n}{part}"] for n in range(6) for part in "ab"]


async def test_a_change_of_store_rebuilds(world):
    await world.start()
    ids = await world.remember(FACT)
    for world.store in ("pinecone", "embedded"):
        await world.start()
        await world.recalls(ids)
    assert len(world.pinecone.namespaces["T-A"]) == 1


async def test_channels_and_pages_beyond_the_cache_are_still_found(world, monkeypatch):
    monkeypatch.setattr("agents.memory.rows.PAGE", 3)
    await world.start(cache_bytes=1)
    first = (await world.remember(*[OTHER] * 7, FACT))[-1:]
    second = await world.remember(FACT, channel="T-B")
    for _ in range(2):
        assert [await world.recall(), await world.recall(channel="T-B")] == [first, second]


async def test_a_process_that_only_recalls_sees_what_another_writes_and_erases(world):
    await world.start()
    writer, world.memory = world.memory, None
    await world.start()
    world.writing.cancel()
    first = await world.remember(*[FACT] * 30)
    assert set(await world.recall()) < set(first)
    await world.database.run(lambda sql: forget_run(sql, 1))
    later = await world.remember(f"{FACT} grows", run=2)
    assert await world.recall() == later
    latest = await world.remember(FACT, run=3)
    assert await world.recall() == latest + later
    await writer.close()


async def test_a_large_channel_is_loaded_at_start_and_not_again_after_an_erasure(
    world, monkeypatch
):
    monkeypatch.setattr("agents.memory.embedded.LARGE", 10)
    monkeypatch.setattr("agents.memory.matrix.BLOCK", 4)
    monkeypatch.setattr(rows, "PAGE", 2)
    await world.start()
    await world.database.run(lambda sql: channels.save(sql, channels.Channel("T-A", False)))
    await world.remember(*[FACT] * 15)
    kept = (await world.remember(*[OTHER] * 20, f"{FACT} grows", run=2))[-1:]
    await world.remember(*[FACT] * 15)
    read, vectors = [], rows.vectors

    def counted(*arguments, **named):
        page, last = vectors(*arguments, **named)
        read.extend(page)
        return page, last

    monkeypatch.setattr(rows, "vectors", counted)
    await world.start()
    await until(lambda: asyncio.sleep(0, len(read) == 51))
    await world.database.run(lambda sql: forget_run(sql, 1))
    later = await world.remember(FACT, run=3)  # under a serial that an erased one had
    assert await world.recall() == later + kept
    assert len(read) == 52


@pinecone_only
async def test_a_wipe_outlasts_an_outage_and_a_restart_and_spares_what_follows(world):
    await world.start()
    await world.remember(FACT)
    await world.remember(FACT, channel="T-B", run=2)
    world.pinecone.down = True
    await world.add(OTHER)
    await forget_channel(world.database, "T-A")
    await world.warns("unavailable")
    await world.start()
    later = await world.add(FACT, run=3)
    world.pinecone.down = False
    await world.recalls(later)
    assert [len(vectors) for vectors in world.pinecone.namespaces.values()] == [1, 1]


@pinecone_only
async def test_a_write_that_lands_after_its_deletion_is_deleted_again(world, monkeypatch):
    monkeypatch.setattr("agents.memory.eraser.REPEAT_AFTER_RETRIES", 20)
    await world.start()
    await world.remember(FACT)
    vectors = world.pinecone.namespaces["T-A"]
    late = dict(vectors)
    await world.database.run(lambda sql: forget_run(sql, 1))
    await until(lambda: asyncio.sleep(0, not vectors))
    vectors.update(late)
    await until(lambda: asyncio.sleep(0, not vectors))


@both
async def test_an_outage_is_skipped_and_the_writes_follow(world):
    await world.start()
    await world.remember(OTHER)
    world.pinecone.down, world.openai.embeddings_down = True, world.store == "embedded"
    ids = await world.add(FACT)
    await world.warns("unavailable")
    assert await world.recall(OTHER) == []
    world.pinecone.down = world.openai.embeddings_down = False
    await world.recalls(ids)
    assert len(world.warnings("")) == 1


async def test_a_slow_service_delays_a_run_once(world):
    await world.start(wait=0.4)
    ids = await world.remember(FACT)
    world.openai.embedding_seconds = 600
    assert await world.recall() == []
    world.openai.embedding_seconds = 0
    await world.recalls(ids, run=ASKER + 1)
    calls = world.openai.embeddings
    assert await world.recall() == [] and world.openai.embeddings == calls


async def test_runs_that_recall_together_share_calls(world):
    await world.start()
    ids = await world.remember(FACT, OTHER)
    calls, world.openai.embedding_seconds = world.openai.embeddings, 0.1
    found = await asyncio.gather(*(world.recall(query) for query in [FACT, OTHER] * 50))
    assert found == [ids[:1], ids[1:]] * 50
    assert world.openai.embeddings - calls < 25


@pytest.mark.parametrize("limit", [8192, 512])
async def test_long_texts_fit_the_window_in_any_script(world, limit):
    def too_long(texts):
        if any(len(text.encode()) > limit for text in texts):
            return refusal(400, f"This model's maximum context length is {limit} tokens")
        return refusal(400, "Too many tokens") if len("".join(texts).encode()) > 300_000 else None

    world.openai.refuse_embedding = too_long
    await world.start()
    ids = await world.remember(*["語😀" * 9000] * 50, f"{FACT} {'😀' * 9000}")
    assert await world.recall(f"{FACT} \ud800") == ids[-1:]


@pytest.mark.parametrize("status", [400, 500])
async def test_one_bad_text_blocks_no_other(world, status):
    world.openai.refuse_embedding = lambda texts: (
        refusal(status, "No") if "bad" in str(texts) else None
    )
    await world.start()
    ids = await world.add("bad", OTHER, "bad", FACT)
    await world.recalls(ids[-1:])
    assert not world.warnings("=local")


@pytest.mark.parametrize(
    ("status", "fix"), [(404, "MODEL=local"), (501, "MODEL=local"), (401, "OPENAI_API_KEY")]
)
async def test_a_server_without_embeddings_is_reported_once(world, status, fix):
    attempts = []
    world.openai.refuse_embedding = lambda texts: attempts.append(1) or refusal(status, "No")
    await world.start()
    await until(lambda: asyncio.sleep(0, len(attempts) > 2))
    assert len(world.warnings(fix)) == len(world.warnings("")) == 1


@pinecone_only
async def test_databases_that_share_an_index_stay_apart_and_send_no_text(world):
    await world.start()
    first = await world.remember(FACT)
    await world.stop()
    await world.new_database("second")
    await world.start()
    assert await world.remember(OTHER) == first
    assert await world.recall() == []
    assert len(world.pinecone.namespaces["T-A"]) == 2
    assert "zanzibar" not in json.dumps(world.pinecone.namespaces)


@pinecone_only
async def test_a_deleted_index_is_made_and_filled_again(world):
    await world.start()
    ids = await world.remember(FACT)
    world.pinecone.indexes.clear()
    world.pinecone.namespaces.clear()
    await world.start()
    await world.recalls(ids)
    assert list(world.pinecone.indexes) == ["taskthread-512"]


@pinecone_only
async def test_the_namespace_limit_is_reported_once_and_blocks_no_other_channel(world):
    world.pinecone.max_namespaces = 1
    await world.start()
    await world.remember(OTHER)
    refused = await world.add(*[FACT] * 70, channel="T-B")
    assert await world.remember(FACT) == await world.recall()
    await until(lambda: asyncio.sleep(0, len(world.pinecone.refusals) > 1))
    assert len(world.warnings("namespaces")) == len(world.warnings("")) == 1
    world.pinecone.max_namespaces = None
    await world.indexed(refused)


@pinecone_only
async def test_a_wrong_dimension_or_key_is_reported_with_its_fix(world):
    await world.start("one", index_name="ours")
    await world.remember(FACT)
    await world.start(index_name="ours")
    await world.warns("dimension 1536")
    assert await world.recall() == []
    world.pinecone.key = "another"
    await world.warns("PINECONE_API_KEY")
    assert len(world.warnings("")) == 2
