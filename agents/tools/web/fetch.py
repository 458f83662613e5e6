"""The `fetch_url` tool."""

import asyncio
import mimetypes
import re
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from agents.tools.define import define
from agents.tools.pages import page_of
from agents.tools.tool import Approval, Output, Scene, Tool, ToolError
from agents.tools.web import main_text
from agents.tools.web.addresses import host_of, web_url
from agents.tools.web.download import Download, Network, download
from agents.tools.web.trust import is_free, is_given, urls_in, vouched

DocumentText = Callable[[bytes, str], Awaitable[str]]

PAGE = 12_000  # characters
EXTRACT_SECONDS = 20
_INTERNET = Network()
_DESCRIPTION = (
    "Read a public web page (its main text and links) or an online document such as a PDF. "
    "Copy URLs exactly from people, search results or fetched pages: any other host waits for a "
    "person's approval. Cite the URLs that you use."
)
_DOCUMENTS = {
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "text/csv": ".csv",
}


class Fetch(BaseModel):
    url: str
    page: int = Field(1, ge=1, description="Which part of a long text.")


def fetch_tool(document_text: DocumentText, network: Network = _INTERNET) -> Tool:
    downloads = asyncio.Semaphore(8)  # these two bound the memory that fetching takes
    extractions = asyncio.Semaphore(2)

    def approval(arguments: Fetch, scene: Scene) -> Approval | None:
        try:
            url = web_url(arguments.url, network.reachable)
        except ToolError:
            return None
        if is_free(url, scene):
            return None
        host = host_of(url)
        return Approval(f"Nobody named {host}, and a URL can carry data to it.", grant=host)

    async def run(arguments: Fetch, scene: Scene) -> Output:
        url = web_url(arguments.url, network.reachable)
        given = is_given(url, scene)
        async with downloads:
            # An open redirect on a trusted host would pass a made-up URL on to any other.
            got = await download(
                url, lambda to: given or to.host == url.host or is_free(to, scene), network
            )
            async with extractions:
                text = await _text(got, document_text)
        part, footer = page_of(text, arguments.page, PAGE)
        output = f"Source: {got.url}\n\n{part}{footer}"
        if given:
            return Output(output, links=vouched([str(got.url), *urls_in(part)]))
        # A site can turn a query into any link, in encodings that no filter would recognise.
        return Output(output, links=() if url.query_string else vouched(urls_in(part), str(url)))

    return define("fetch_url", _DESCRIPTION, Fetch, run, approval)


async def _text(got: Download, document_text: DocumentText) -> str:
    kind = got.content_type
    if kind.endswith(("/html", "/xhtml+xml")):
        text = await _extract(got, "html")
    elif kind not in _DOCUMENTS and (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        text = await _extract(got, "text")
    elif kind.startswith(("image/", "audio/", "video/")):
        raise ToolError("That is an image, sound or video. Only pages and documents can be read.")
    else:
        text = await document_text(got.data, _file_name(got))
    if not text.strip():
        raise ToolError("The page has no text. It may need JavaScript or a login; try another.")
    return text


def _file_name(got: Download) -> str:
    """The site chooses the name, so only an ending is kept."""
    ending = _DOCUMENTS.get(got.content_type) or PurePosixPath(got.name).suffix.lower()
    if not re.fullmatch(r"\.[a-z][a-z0-9]{0,7}", ending):
        ending = mimetypes.guess_extension(got.content_type) or ""
    return f"download{ending}"


async def _extract(got: Download, kind: str) -> str:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", main_text.__file__, kind, got.charset, str(got.url)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={},
    )
    try:
        with suppress(TimeoutError):
            text, _ = await asyncio.wait_for(process.communicate(got.data), EXTRACT_SECONDS)
            if process.returncode == 0:
                return text.decode()
        raise ToolError("The page is too large or tangled to read. Try another source.")
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
