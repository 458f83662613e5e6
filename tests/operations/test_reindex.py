import pytest

from tests.standins.script import Task
from tests.world import until

FACT = "zanzibar cluster hosting budget"


@pytest.mark.sqlite
async def test_memory_moves_both_ways_and_a_lost_index_is_rebuilt(world, command, sql):
    def vectors():
        return sum(map(len, world.pinecone.namespaces.values()))

    world.pinecone.freshness = 0
    there = world.environment(pinecone=True)
    await world.start()
    for channel in ("C1", "C2"):
        await world.post([Task("a", result=FACT)], channel=channel).answered()
    await until(lambda: sql("SELECT count(vector) FROM memories") == [(4,)])
    refused = await command("memory", "reindex", env=there)
    assert refused.status == 2 and "Stop it first" in refused.err
    await world.stop()

    world.pinecone.key = "another"
    refused = await command("memory", "reindex", env=there)
    assert refused.status == 2 and "PINECONE_API_KEY" in refused.err
    assert not sql("SELECT 1 FROM memories WHERE indexed_as NOT LIKE 'embedded %'")
    world.pinecone.key = None

    for _ in ("moved", "rebuilt"):
        world.pinecone.namespaces.clear()
        ended = await command("memory", "reindex", env=there)
        assert ended.status == 0 and "4 of 4" in ended.err and vectors() == 4
    assert len(set(world.pinecone.queries)) == 2
    assert sql("SELECT count(vector) FROM memories") == [(0,)]

    assert (await command("memory", "reindex")).status == 0
    assert sql("SELECT count(vector) FROM memories") == [(4,)]


async def test_on_postgresql_it_waits_for_serve_to_stop(world, command, postgres):
    url = postgres.new_database()
    env = world.environment(pinecone=True, database_url=url)
    await world.start(database_url=url)
    await world.post([Task("a", result=FACT)]).answered()
    assert "Stop it first" in (await command("memory", "reindex", env=env)).err
    assert "Run 1: answered" in (await command("show", 1, env=env)).out
    await world.stop()
    assert "Memories written: 2." in (await command("memory", "reindex", env=env)).out
