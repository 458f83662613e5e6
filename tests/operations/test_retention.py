import pytest

from tests.standins.script import Task
from tests.world import until

WRITE = ("write_file", {"path": "a.txt", "content": "text"})
DAY = 86_400


@pytest.mark.sqlite
async def test_old_runs_at_rest_are_erased_and_stay_so(world, sql):
    def folders():
        return sorted(path.name for path in world.folder.glob("data/workspaces/*/*"))

    await world.start(pinecone=True)
    for channel in ("C1", "C2", "C3"):
        await world.post([Task("a", calls=[WRITE])], channel=channel).answered()
    busy = world.post([Task("a", calls=[WRITE]), Task("b", ("a",), held=True)], channel="C4")
    await busy.working_on("b")
    await until(lambda: not sql("SELECT 1 FROM memories WHERE indexed_as = ''"))
    await until(lambda: not sql("SELECT 1 FROM notices"))
    await world.stop()
    for run, days in ((1, 91), (2, 31), (3, 29), (4, 91)):
        sql("UPDATE runs SET changed_at = changed_at - ? WHERE id = ?", days * DAY, run)

    await world.start(pinecone=True, retention_days=90)
    await until(lambda: folders() == ["3", "4"])
    await until(lambda: not world.pinecone.namespaces["T1-C1"])
    assert world.pinecone.namespaces["T1-C2"]
    await world.restart(pinecone=True)  # catching up sees the first objective again
    await world.settle()
    assert sql("SELECT id FROM runs") == [(2,), (3,), (4,), (5,)]
    for table in ("tasks", "steps", "calls", "memories", "messages"):
        assert not sql(f"SELECT 1 FROM {table} WHERE run_id = 1")
