"""Get one URL from the public web, within limits."""

import asyncio
import socket
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urljoin

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from agents.tools.tool import ToolError
from agents.tools.web.addresses import NOT_PUBLIC, Reachable, host_of, is_public, web_url

MAX_BYTES = 20 * 2**20
MAX_REDIRECTS = 8
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Taskthread)"}


@dataclass(frozen=True, slots=True)
class Network:
    reachable: Reachable = is_public
    resolver: AbstractResolver | None = None
    seconds: float = 30


@dataclass(frozen=True, slots=True)
class Download:
    url: URL  # after redirects
    content_type: str
    charset: str
    name: str
    data: bytes


async def download(url: URL, may_follow: Callable[[URL], bool], network: Network) -> Download:
    refused = False

    def checked_socket(info: aiohttp.AddrInfoType) -> socket.socket:
        # This is the very address that is connected to, so no later DNS answer can change it.
        nonlocal refused
        family, kind, protocol, _, address = info
        if not network.reachable(str(address[0])):
            refused = True
            raise PermissionError
        return socket.socket(family, kind, protocol)

    try:
        async with (
            asyncio.timeout(network.seconds),
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    socket_factory=checked_socket, resolver=network.resolver
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers=_HEADERS,
                max_field_size=2**16,  # real sites send security policies past the default
            ) as session,
        ):
            return await _follow(session, url, may_follow, network.reachable)
    except TimeoutError:
        raise ToolError(f"The page did not arrive within {network.seconds:g} seconds.") from None
    except aiohttp.ClientConnectorDNSError as error:
        raise ToolError(f"The host {error.host} was not found.") from None
    except aiohttp.ClientSSLError as error:
        raise ToolError(f"{error.host} has no valid TLS certificate or setup.") from None
    except aiohttp.ClientConnectorError as error:
        raise ToolError(NOT_PUBLIC if refused else f"Could not connect to {error.host}.") from None
    except (aiohttp.ClientError, ValueError):
        raise ToolError("The site's reply was cut off or malformed.") from None


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    """Counted after decompression, which aiohttp does a piece at a time."""
    body = bytearray()
    async for piece in response.content.iter_chunked(2**16):
        body += piece
        if len(body) > MAX_BYTES:
            raise ToolError(f"The reply is larger than the limit of {MAX_BYTES // 2**20} MB.")
    return bytes(body)


async def _follow(
    session: aiohttp.ClientSession,
    url: URL,
    may_follow: Callable[[URL], bool],
    reachable: Reachable,
) -> Download:
    for _ in range(MAX_REDIRECTS + 1):
        async with session.get(url, allow_redirects=False) as response:
            location = response.headers.get("Location")
            if response.status not in (301, 302, 303, 307, 308) or not location:
                return await _received(url, response)
        try:
            url = web_url(urljoin(str(url), location), reachable)
        except ToolError as error:
            raise ToolError(f"The page redirects to a URL that is refused. {error}") from None
        if not may_follow(url):
            raise ToolError(f"The page redirects to another site. To go on, fetch {url}")
    raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times.")


async def _received(url: URL, response: aiohttp.ClientResponse) -> Download:
    if response.status >= 300:
        raise ToolError(f"{host_of(url)} answered with HTTP status {response.status}.")
    disposition = response.content_disposition
    name = (disposition and disposition.filename) or url.name
    data = await read_body(response)
    return Download(url, response.content_type, response.charset or "", name, data)
