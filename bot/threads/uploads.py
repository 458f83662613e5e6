"""Puts a shared file in its thread, once."""

import asyncio
import contextlib
import json
from pathlib import Path

import aiohttp

from agents.runs import notices, outbox
from agents.runs.database import Database
from agents.runs.outbox import Pending
from agents.runs.run import Run
from bot.threads.posting import ThreadGone
from handlers.slack import Slack, SlackRefused
from handlers.team import channel_of

RETRY_SECONDS = (0.5, 1, 2, 4, 8, 15, 30, 60)  # then the thread's later messages wait no longer
SHARING_SECONDS = 5  # Slack shows a file a while after it has accepted it
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=15, sock_read=60)


async def upload(
    slack: Slack, database: Database, run: Run, item: Pending, shared: notices.Shared
) -> None:
    """The file's id is saved before the file is shared, so that it can be looked for."""
    if item.receipt:
        with contextlib.suppress(SlackRefused):
            return await _share(slack, run, item.receipt, shared)
        # An id is good for one try: either that one worked, or the upload has lapsed.
        await asyncio.sleep(SHARING_SECONDS)
        if item.receipt in await _in_thread(slack, run):
            return None
    file_id = await _send(slack, shared)
    await database.run(lambda c: outbox.keep_receipt(c, item.id, file_id), patient=True)
    return await _share(slack, run, file_id, shared)


async def _share(slack: Slack, run: Run, file_id: str, shared: notices.Shared) -> None:
    # Also on the first try: a file shared to a deleted thread would land in the channel.
    if file_id not in await _in_thread(slack, run):
        await slack.call(
            "files.completeUploadExternal",
            files=json.dumps([{"id": file_id, "title": shared.name}]),
            channel_id=channel_of(run.channel),
            thread_ts=run.thread,
        )


async def _in_thread(slack: Slack, run: Run) -> set[str]:
    try:
        thread = await slack.thread(channel_of(run.channel), run.thread)
    except SlackRefused as refusal:
        raise ThreadGone if refusal.code == "thread_not_found" else refusal from None
    return {file["id"] for message in thread for file in message.get("files", [])}


async def _send(slack: Slack, shared: notices.Shared) -> str:
    """The file host may be out of reach for good, behind a firewall, while the API answers."""
    path = Path(shared.path)
    size = (await asyncio.to_thread(path.stat)).st_size
    for seconds in (0, *RETRY_SECONDS):
        await asyncio.sleep(seconds)
        place = await slack.insist("files.getUploadURLExternal", filename=shared.name, length=size)
        with (
            await asyncio.to_thread(path.open, "rb") as file,
            contextlib.suppress(aiohttp.ClientError, TimeoutError),
        ):
            url = place["upload_url"]
            async with await slack.transfer("POST", url, data=file, timeout=_TIMEOUT) as sent:
                if sent.status == 200:
                    return str(place["file_id"])
                if sent.status < 500 and sent.status != 429:
                    raise SlackRefused(f"HTTP {sent.status}")
    raise SlackRefused("the file host does not answer")
