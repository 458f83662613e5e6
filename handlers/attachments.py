"""Files that people attach to their messages."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

import aiohttp
from yarl import URL

from agents.runs.run import Attachment
from agents.tools.names import safe_name
from agents.tools.tool import ToolError
from handlers.slack import Json, Slack, SlackRefused, SlackUnsure

RETRY_SECONDS = (0.5, 2)
_FILE_HOSTS = {"files.slack.com", "files-pri.slack.com", "files.slack-gov.com"}
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=15, sock_read=30)
_TRY_AGAIN = "Please attach it again."


def attachments_of(message: Json) -> tuple[Attachment, ...]:
    files = message.get("files", [])
    return tuple(_attachment(file) for file in files if file.get("mode") != "tombstone")


async def described(slack: Slack, attachments: Iterable[Attachment]) -> tuple[Attachment, ...]:
    """Each with its name. If Slack will not say, `download` tries again and explains."""
    found = []
    for attachment in attachments:
        with contextlib.suppress(SlackRefused, SlackUnsure):
            attachment = await _in_full(slack, attachment)
        found.append(attachment)
    return tuple(found)


async def download(slack: Slack, attachment: Attachment) -> AsyncIterator[bytes]:
    try:
        attachment = await _in_full(slack, attachment)
        url = URL(attachment.source)
        ours = url.scheme == "https" and url.host in _FILE_HOSTS
        if not ours and not (url.absolute and url.origin() == URL(slack.client.base_url).origin()):
            raise ToolError("It is not stored in Slack. Please upload the file itself.")
        async with await _get(slack, url) as response:
            if response.status != 200:
                raise ToolError(f"Slack answered the download with {response.status}. {_TRY_AGAIN}")
            async for chunk in response.content.iter_chunked(2**18):
                yield chunk
            is_page = response.content_type == "text/html"
            if is_page and response.content.total_bytes != attachment.size:
                raise ToolError(
                    "Slack sent its sign-in page instead. The app needs the scope files:read, and "
                    "must be reinstalled once it has it."
                )
    except (aiohttp.ClientError, TimeoutError, ValueError, SlackUnsure):
        raise ToolError(f"The download failed. {_TRY_AGAIN}") from None
    except SlackRefused as refusal:
        raise ToolError(f"Slack will not give it to me ({refusal.code}). {_TRY_AGAIN}") from None


async def _get(slack: Slack, url: URL) -> aiohttp.ClientResponse:
    # aiohttp leaves the token behind if it is redirected to another host.
    headers = {"Authorization": f"Bearer {slack.client.token}"}
    for seconds in RETRY_SECONDS:
        with contextlib.suppress(aiohttp.ClientConnectionError):
            response = await slack.transfer("GET", url, headers=headers, timeout=_TIMEOUT)
            if response.status < 500 and response.status != 429:
                return response
            response.close()
        await asyncio.sleep(seconds)
    return await slack.transfer("GET", url, headers=headers, timeout=_TIMEOUT)


async def _in_full(slack: Slack, attachment: Attachment) -> Attachment:
    """A file that was shared across workspaces comes with its id alone."""
    if "/" in attachment.source:
        return attachment
    return _attachment((await slack.insist("files.info", file=attachment.source))["file"])


def _attachment(file: Json) -> Attachment:
    source = file.get("url_private_download") or file.get("url_private") or file["id"]
    return Attachment(0, safe_name(file.get("name") or file["id"]), source, file.get("size") or 0)
