"""Files from people, and files for them."""

import io
import zipfile

import pytest
from aiohttp import web
from PIL import Image

from bot.threads import uploads
from handlers import attachments
from tests.standins.openai import Reply
from tests.standins.script import Steer, Task
from tests.standins.slack import BOT_USER
from tests.tools.test_fetch import site as site
from tests.tools.test_in_slack import LIST, quick, read, share, write  # noqa: F401
from tests.world import until

COMPLETE = "files.completeUploadExternal"


class FileHost(dict):
    """The stand-in's file contents. Each transfer raises the next of `faults`."""

    def __init__(self, contents, *faults):
        super().__init__(contents)
        self.faults = list(faults)

    def __getitem__(self, id):
        if self.faults:
            raise self.faults.pop(0)
        return super().__getitem__(id)

    def __setitem__(self, id, content):
        if content and self.faults:
            raise self.faults.pop(0)
        super().__setitem__(id, content)


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr(attachments, "RETRY_SECONDS", (0,))
    monkeypatch.setattr(uploads, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(uploads, "SHARING_SECONDS", 0)


def sharing(*names, **fields):
    calls = [call for name in names for call in (write(name, f"in {name}"), share(name))]
    return [Task("a", calls=calls, **fields)]


def uploaded(run):
    return [file["name"] for message in run.replies for file in message.get("files", [])]


async def test_attachments_land_under_their_own_names_before_the_planner_hears(world):
    await world.start()
    attach = world.slack.attach
    files = [attach(name, name.encode()) for name in ("../../up.txt", "a\nb.txt", "..", "É 1.txt")]
    files += [attach("up.txt", b"another"), attach("page.html", b"<p>", "text/html")]
    files.append({"id": attach("far.txt", b"far")["id"], "file_access": "check_file_info"})
    run = world.post([Task("a", held=True, calls=[LIST, read("late.txt")])], files=files)
    await run.working_on("a")
    names = "up.txt, a_b.txt, file, É 1.txt, up-2.txt, page.html, far.txt"
    assert f"Attached by people: {names}\n" in run.script.calls[0].text
    run.reply("", files=[attach("late.txt", b"second thoughts")], subtype="file_share")
    assert "late.txt" in (await run.working_on("plan", 2)).text
    run.release()
    await run.answered()
    assert "second thoughts" in run.outputs("a")[1] and "could not fetch" not in run.text


async def test_a_mention_in_a_thread_brings_only_its_members_files(world):
    await world.start()
    slack = world.slack
    root = slack.store("C1", {"user": "U2", "text": "", "files": [slack.attach("log.txt", b"E7")]})
    within = {"thread_ts": root["ts"]}
    slack.store("C1", {"user": "UGUEST", "files": [slack.attach("guest.txt", b"x")], **within})
    run = world.post([Task("a", calls=[read("log.txt")])], f"<@{BOT_USER}> why?", **within)
    await run.posted("a")
    assert "E7" in run.outputs("a")[0] and "guest.txt" not in run.prompts


async def test_a_file_that_cannot_be_had_is_reported_and_the_token_stays_with_slack(world, site):
    await world.start()
    slack = world.slack
    files = [slack.attach(name, b"text") for name in ("blip", "gone", "moved", "huge", "drive")]
    files[3]["size"] = 2**30
    files[4]["url_private_download"] = f"{site.url}/drive"
    site.reply = lambda request: web.Response(text="<p>Sign in", content_type="text/html")
    faults = web.HTTPBadGateway(), web.HTTPOk(text="text"), web.HTTPNotFound()
    slack.contents = FileHost(slack.contents, *faults, web.HTTPFound(f"{site.url}/moved"))
    run = world.post(files=files)
    await run.answered()
    causes = {"gone": "404", "moved": "files:read", "huge": "100 MB", "drive": "not stored in"}
    for name, cause in causes.items():
        assert cause in await run.says(f"I could not fetch {name}")
    assert "people: blip\nAttached, but could not be fetched: gone, moved, huge" in run.prompts
    assert [(r.path, r.headers.get("Authorization")) for r in site.requests] == [("/moved", None)]


async def test_images_reach_the_model_and_give_way_when_a_prompt_overflows(world):
    await world.start()
    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    picture = world.slack.attach("chart.png", png.getvalue(), "image/png")
    run = world.post([Task("a", calls=[read("chart.png")])], files=[picture])
    run.script.interfere = lambda call, reply: (
        Reply(fault="overflow") if "data:image/" in call.text else reply
    )
    await run.answered()
    for label in ("plan", "a"):
        calls = run.script.calls_for(label)
        assert any("data:image/" in call.text for call in calls)
        assert "Images are left out" in calls[-1].text


@pytest.mark.parametrize("fault", ["host", "500", "lost", "lapsed"])
async def test_each_file_is_uploaded_once_and_in_order(world, fault):
    await world.start()
    if fault == "host":
        world.slack.contents = FileHost({}, web.HTTPBadGateway(), web.HTTPServiceUnavailable())
    else:
        world.slack.faults[COMPLETE] += ["500", "file_not_found"] if fault == "lapsed" else [fault]
    [task] = sharing("app/one.txt", "two.txt")
    task.calls += [share("two.txt"), share("app")]
    run = world.post([task])
    await run.answered()
    assert uploaded(run) == ["one.txt", "two.txt", "app.zip"]
    assert all("files" in message for message in run.replies[1:4])
    assert run.files["one.txt"] == b"in app/one.txt"
    assert zipfile.ZipFile(io.BytesIO(run.files["app.zip"])).namelist() == ["app/one.txt"]


async def test_a_restart_does_not_repeat_an_upload_whose_outcome_was_unknown(world):
    await world.start()
    world.slack.faults[COMPLETE].append("lost")
    run = world.post(sharing("one.txt"))
    await until(lambda: run.files)
    world.slack.down = True
    await world.stop()
    world.slack.down = False
    await world.start()
    await run.answered()
    assert uploaded(run) == ["one.txt"]


async def test_a_file_host_that_stays_down_does_not_hold_back_the_answer(world):
    await world.start()
    world.slack.contents = FileHost({}, *(web.HTTPBadGateway() for _ in range(99)))
    run = world.post(sharing("one.txt"))
    await run.answered()
    assert "I could not upload one.txt" in run.text and not uploaded(run)
    world.slack.contents.faults.clear()
    run.steer(Steer(add=[Task("again", calls=[share("one.txt")])]))
    await run.answered()
    assert uploaded(run) == ["one.txt"]


async def test_a_file_for_a_deleted_thread_goes_nowhere(world):
    await world.start()
    run = world.post(sharing("one.txt", held=True))
    await run.working_on("a")
    await run.shows("")
    del world.slack.channels["C1"][run.ts]  # with no event
    run.release()
    await until(lambda: "the thread is gone" in world.log)
    assert COMPLETE not in dict(world.slack.calls)
