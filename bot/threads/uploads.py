"""Puts a shared file in its thread, once."""

import asyncio
import json
from pathlib import Path

import aiohttp

from agents.runs import notices, outbox
from agents.runs.database import Database
from agents.runs.outbox import Pending
from agents.runs.run import Run
from bot.threads.posting import ThreadGone
from handlers.slack import Slack, SlackRefused, SlackUnsure
from handlers.team import channel_of

_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=15, sock_read=60)


async def upload(
    slack: Slack, database: Database, run: Run, item: Pending, shared: notices.Shared
) -> None:
    """The file's id is saved before the file is shared, so that it can be looked for."""
    file_id = item.receipt
    if not file_id:
        file_id = await _send(slack, shared)
        await database.run(lambda c: outbox.keep_receipt(c, item.id, file_id), patient=True)
    channel = channel_of(run.channel)
    try:
        # Also on the first try: a file shared to a deleted thread would land in the channel.
        thread = await slack.thread(channel, run.thread)
    except SlackRefused as refusal:
        raise ThreadGone if refusal.code == "thread_not_found" else refusal from None
    if all(file["id"] != file_id for message in thread for file in message.get("files", [])):
        files = json.dumps([{"id": file_id, "title": shared.name}])
        await slack.call(
            "files.completeUploadExternal", files=files, channel_id=channel, thread_ts=run.thread
        )


async def _send(slack: Slack, shared: notices.Shared) -> str:
    path = Path(shared.path)
    size = (await asyncio.to_thread(path.stat)).st_size
    place = await slack.insist("files.getUploadURLExternal", filename=shared.name, length=size)
    with await asyncio.to_thread(path.open, "rb") as file:
        try:
            async with slack.session.post(place["upload_url"], data=file, timeout=_TIMEOUT) as sent:
                status = sent.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SlackUnsure(type(error).__name__) from None
    if status != 200:
        raise (SlackUnsure if status >= 500 or status == 429 else SlackRefused)(f"HTTP {status}")
    return str(place["file_id"])
