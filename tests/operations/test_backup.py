import asyncio
import os
import shutil

import pytest

from tests.standins.script import Task

WRITE = ("write_file", {"path": "notes/a.txt", "content": "kept"})


@pytest.mark.sqlite
async def test_a_backup_of_a_live_run_is_restored_and_goes_on(world, command):
    await world.start()
    read = ("read_file", {"path": "notes/a.txt"})
    run = world.post([Task("a", calls=[WRITE]), Task("b", ("a",), calls=[read], held=True)])
    await run.posted("a")
    await run.working_on("b")
    data, copy = world.folder / "data", world.folder / "copy"
    [files] = data.glob("workspaces/*/1/files")
    (files / "link").symlink_to(world.folder / "product.log")
    (files / "folder").symlink_to(world.folder)
    with (files / "sparse").open("wb") as sparse:
        os.pwrite(sparse.fileno(), b"middle", 2**22)
        sparse.truncate(2**23)
    os.mkfifo(files / "pipe")
    deep = await asyncio.create_subprocess_exec("mkdir", "-p", f"{'d' * 250}/" * 17, cwd=files)
    await deep.wait()

    ended = await command("backup", "copy")
    assert (ended.status, ended.out) == (0, f"{copy}\n") and "left out: " in ended.err
    copied = {path.name: path for path in copy.rglob("*") if not path.is_dir()}
    assert copied.keys() == {"taskthread.db", "a.txt", "sparse"}
    assert copied["sparse"].read_bytes() == (files / "sparse").read_bytes()
    assert copied["sparse"].stat().st_blocks * 512 < 2**22
    assert not any(path.stat().st_mode & 0o077 for path in (copy, *copy.rglob("*")))
    again = await command("backup", "copy")
    assert again.status == 2 and "overwrites nothing" in again.err

    await world.stop()
    data.rename(world.folder / "aside")
    shutil.copytree(copy, data)
    run.release()
    await world.start()
    await run.answered()
    assert "kept" in run.outputs("b")[0]


@pytest.mark.sqlite
async def test_a_backup_that_fails_leaves_nothing(world, command):
    ended = await command("backup")
    assert ended.status == 2 and "There is no database" in ended.err
    ended = await command("backup", "no/such/place")
    assert ended.status == 2 and "No backup was made" in ended.err
    assert [path.name for path in world.folder.iterdir()] == ["product.log"]
