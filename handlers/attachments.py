"""Files that people attach to their messages."""

from collections.abc import AsyncIterator

import aiohttp
from yarl import URL

from agents.runs.run import Attachment
from agents.tools.tool import ToolError
from handlers.slack import Json, Slack, SlackRefused, SlackUnsure

_FILE_HOSTS = {"files.slack.com", "files-pri.slack.com", "files.slack-gov.com"}
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=15, sock_read=30)
_TRY_AGAIN = "Please attach it again."


def attachments_of(message: Json) -> tuple[Attachment, ...]:
    """A file that was shared across workspaces comes with its id alone."""
    return tuple(
        Attachment(
            0, file.get("name") or file["id"], _url(file) or file["id"], file.get("size") or 0
        )
        for file in message.get("files", [])
        if file.get("mode") != "tombstone"
    )


async def download(slack: Slack, attachment: Attachment) -> AsyncIterator[bytes]:
    source, size = attachment.source, attachment.size
    try:
        if "/" not in source:
            file = (await slack.insist("files.info", file=source))["file"]
            source, size = _url(file), file.get("size")
        url = URL(source)
        ours = url.scheme == "https" and url.host in _FILE_HOSTS
        if not ours and not (url.absolute and url.origin() == URL(slack.client.base_url).origin()):
            raise ToolError("It is not stored in Slack. Please upload the file itself.")
        # aiohttp leaves the token behind if it is redirected to another host.
        headers = {"Authorization": f"Bearer {slack.client.token}"}
        async with slack.session.get(url, headers=headers, timeout=_TIMEOUT) as response:
            if response.status != 200:
                raise ToolError(f"Slack answered the download with {response.status}. {_TRY_AGAIN}")
            async for chunk in response.content.iter_chunked(2**18):
                yield chunk
            if response.content_type == "text/html" and response.content.total_bytes != size:
                raise ToolError(
                    "Slack sent its sign-in page instead. The app needs the scope files:read, and "
                    "must be reinstalled once it has it."
                )
    except (aiohttp.ClientError, TimeoutError, ValueError, SlackUnsure):
        raise ToolError(f"The download failed. {_TRY_AGAIN}") from None
    except SlackRefused as refusal:
        raise ToolError(f"Slack will not give it to me ({refusal.code}). {_TRY_AGAIN}") from None


def _url(file: Json) -> str:
    return str(file.get("url_private_download") or file.get("url_private") or "")
