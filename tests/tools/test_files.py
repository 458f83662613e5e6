import asyncio
import os
import threading
import zipfile

import pytest

from agents.tools import workspace as workspace_module
from agents.tools.documents import Documents
from agents.tools.files import file_tools
from agents.tools.shell import shell_tool
from agents.tools.tool import Scene, ToolError
from agents.tools.workspace import TooLarge, Workspaces
from tests.tools.sandboxes import KINDS, sandbox_of

SCENE = Scene(2, "C1", (), frozenset(), frozenset(), None)


@pytest.fixture
def workspaces(tmp_path):
    return Workspaces(tmp_path / "workspaces")


@pytest.fixture
def files(workspaces):
    place = workspaces.of(2).place
    place.make()
    return place.files


@pytest.fixture
def call(workspaces):
    async def earlier(scene, wanted):
        return [1, 7]

    tools = {tool.spec.name: tool for tool in file_tools(workspaces, Documents(None), earlier)}
    return lambda name, **arguments: tools[name].run(arguments, SCENE)


@pytest.fixture
def canary(tmp_path):
    path = tmp_path / "outside" / "secret.txt"
    path.parent.mkdir()
    path.write_text("CANARY")
    return path


async def chunks(*parts):
    for part in parts:
        yield part


async def test_looking_makes_no_folder(workspaces, call, tmp_path):
    assert await workspaces.listing(2) == () and await workspaces.run_ids() == ()
    assert (await call("list_files")).text == "There are no files."
    with pytest.raises(ToolError, match="There is no a"):
        await call("read_file", path="a")
    assert not list(tmp_path.iterdir())


async def test_text_comes_back_exactly(call, files):
    content = "\ufeffdef f():\r\n\treturn '| é *'  \r\n\n"
    await call("write_file", path="a/b.py", content=content)
    for path in ("a/b.py", "./a/../a/b.py", "/workspace/a/b.py", f"{files}/a/b.py"):
        assert (await call("read_file", path=path)).text == content


async def test_pages_hold_everything_once(call):
    content = "".join(f"line {number}\n" for number in range(3000)) + "x" * 45_000
    await call("write_file", path="a", content=content)
    pages = [(await call("read_file", path="a", page=page)).text for page in (1, 2, 3, 4)]
    assert "".join(page.rpartition("\n[Page")[0] for page in pages) == content
    assert "page=2" in pages[0] and "page=" not in pages[-1]
    with pytest.raises(ToolError, match="last is page 4"):
        await call("read_file", path="a", page=5)


async def test_wrong_arguments_are_named(call):
    with pytest.raises(ToolError, match=r"path: .*string.*content: .*required"):
        await call("write_file", path=3)


async def test_an_edit_needs_one_match_and_keeps_line_ends_and_mode(call, files):
    (files / "a.sh").write_bytes(b"one\r\ntwo\r\ntwo\r\n")
    (files / "a.sh").chmod(0o755)
    for old, message in (("two", "more than once"), ("three", "is not in")):
        with pytest.raises(ToolError, match=message):
            await call("edit_file", path="a.sh", old=old, new="")
    await call("edit_file", path="a.sh", old="one\ntwo", new="1\n2")
    assert (files / "a.sh").read_bytes() == b"1\r\n2\r\ntwo\r\n"
    assert os.access(files / "a.sh", os.X_OK)


async def test_edits_at_once_all_land(call, files):
    await call("write_file", path="a", content="abcdefgh")
    await asyncio.gather(*(call("edit_file", path="a", old=x, new=x.upper()) for x in "abcdefgh"))
    assert (files / "a").read_text() == "ABCDEFGH"


async def test_nothing_leads_outside(call, workspaces, files, canary):
    (files / "soft").symlink_to(canary)
    (files / "folder").symlink_to(canary.parent)
    (files / "hard").hardlink_to(canary)
    os.mkfifo(files / "pipe")
    outside = [str(canary), "../../../outside/secret.txt", "folder/secret.txt", "a\0b", "x" * 300]
    for path in (*outside, "soft", "hard", "pipe", "folder"):
        for tool in ("read_file", "share_file", "edit_file", "list_files"):
            with pytest.raises(ToolError):
                await call(tool, path=path, old="CANARY", new="x")
    for path in (*outside, "."):
        with pytest.raises(ToolError):
            await call("write_file", path=path, content="x")
    assert "secret" not in (await call("list_files")).text
    for name in ("soft", "hard", "pipe"):
        assert await workspaces.add(2, name, chunks(b"CANARY")) == f"{name}-2"
        await call("write_file", path=name, content="x")
    await workspaces.remove(2)
    assert canary.read_text() == "CANARY" and await workspaces.run_ids() == ()


async def test_a_folder_swapped_for_a_link_leads_nowhere(call, files, canary):
    (files / "real").mkdir()
    (files / "real/secret.txt").write_text("mine")
    (files / "link").symlink_to(canary.parent)
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("real", "link"):
                (files / name).rename(files / "d")
                (files / "d").rename(files / name)

    swapping = asyncio.create_task(asyncio.to_thread(swap))
    reads = [call("read_file", path="d/secret.txt") for _ in range(300)]
    results = await asyncio.gather(*reads, return_exceptions=True)
    done.set()
    await swapping
    assert all(isinstance(result, ToolError) or result.text == "mine" for result in results)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("Q3 Umsätze.csv", "Q3 Umsätze.csv"),
        ("../../x.py", "x.py"),
        ("C:\\a\\b.txt", "b.txt"),
        ("..", "file"),
        ("a\n\0b", "a__b"),
        ("é" * 300 + ".pdf", "é" * 100 + ".pdf"),
    ],
)
async def test_attachments_keep_a_safe_name(workspaces, given, stored):
    assert await workspaces.add(2, given, chunks(b"a", b"b")) == stored
    assert await workspaces.listing(2) == (stored,)


async def test_a_clash_is_numbered_and_a_repeat_is_not(workspaces, files):
    adds = (workspaces.add(2, "a.csv", chunks(data)) for data in (b"1", b"2", b"1", b"2"))
    names = await asyncio.gather(*adds)
    assert names[:2] == names[2:] and set(names) == {"a.csv", "a-2.csv"}
    assert (files / names[1]).read_bytes() == b"2"


async def test_a_refused_attachment_leaves_nothing(workspaces, tmp_path, monkeypatch):
    monkeypatch.setattr(workspace_module, "MAX_FILE", 3)
    with pytest.raises(TooLarge, match="limit"):
        await workspaces.add(2, "a", chunks(b"12", b"34"))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


async def test_the_listing_is_bounded(workspaces, files):
    for number in range(60):
        (files / str(number)).touch()
    listing = await workspaces.listing(2)
    assert len(listing) == 51 and listing[-1] == "(and more)"


async def test_a_share_is_a_snapshot_named_by_its_content(call, workspaces, files):
    shares = []
    for content in ("one", "two", "one"):
        (files / "a.txt").write_text(content)
        shares += (await call("share_file", path="a.txt")).shared
    assert shares[0] == shares[2] != shares[1] and shares[0].name == "a.txt"
    copy = files / shares[1].path
    assert copy.read_text() == "two" and not copy.is_relative_to(files)
    await workspaces.remove(2)
    assert not copy.exists()


async def test_a_folder_goes_as_a_zip_without_litter_or_links(call, files, canary):
    for path in ("app/main.py", "app/static/a.css", "app/__pycache__/main.pyc"):
        await call("write_file", path=path, content=path)
    (files / "app/link").symlink_to(canary)
    first = await call("share_file", path="app/")
    os.utime(files / "app/main.py", (0, 0))
    assert (await call("share_file", path="app")).shared == first.shared
    assert first.shared[0].name == "app.zip" and "app/link" in first.text
    with zipfile.ZipFile(first.shared[0].path) as archive:
        assert archive.namelist() == ["app/main.py", "app/static/a.css"]
        assert archive.read("app/main.py") == b"app/main.py"


async def test_nothing_empty_is_shared(call, files):
    (files / "a").touch()
    (files / "b").mkdir()
    for path, message in (("a", "is empty"), ("b", "no files")):
        with pytest.raises(ToolError, match=message):
            await call("share_file", path=path)


async def test_only_an_earlier_runs_files_are_brought(call, workspaces, files):
    for run, data in ((1, b"old"), (2, b"new"), (3, b"private")):
        await workspaces.add(run, "a.txt", chunks(data))
    assert "a.txt (as a-2.txt)" in (await call("bring_files", run=1)).text
    for run, message in ((3, "not an earlier run"), (7, "no files")):
        with pytest.raises(ToolError, match=message):
            await call("bring_files", run=run)
    assert {path.read_text() for path in files.iterdir()} == {"old", "new"}


@pytest.mark.parametrize("name", KINDS)
async def test_the_shell_shares_the_workspace(name, call, workspaces, tmp_path):
    shell = shell_tool(workspaces, await sandbox_of(name, tmp_path))
    await call("write_file", path="a.py", content="import openpyxl; open('b', 'w').write('b'); 1/0")
    text = (await shell.run({"command": "python a.py"}, SCENE)).text
    assert text.startswith("Exit status 1\n") and "ZeroDivisionError" in text
    assert (await call("read_file", path="b")).text == "b" and "openpyxl" in shell.spec.description
    with pytest.raises(ToolError, match="too long"):
        await shell.run({"command": "x" * 200_000}, SCENE)
    await shell.run({"command": "mkdir -p $(printf 'd/%.0s' $(seq 1100)); chmod 0 d/d d"}, SCENE)
    await workspaces.remove(2)
    assert await workspaces.run_ids() == ()
