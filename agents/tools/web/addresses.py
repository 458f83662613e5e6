"""Which URLs and addresses belong to the public web. Nothing here touches the network."""

import re
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from agents.tools.tool import ToolError

Reachable = Callable[[str], bool]

MAX_URL = 2000
NOT_PUBLIC = "That address is private or local. Only the public web can be fetched."

_CARRY_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_UNICAST_IPV6 = ip_network("2000::/3")
# Some or all Python versions call these global.
_SPECIAL = (
    ip_network("168.63.129.16/32"),  # Azure's host agent
    ip_network("192.0.0.0/24"),
    ip_network("192.88.99.0/24"),
    ip_network("224.0.0.0/4"),
    ip_network("2001::/23"),
    ip_network("2002::/16"),
    ip_network("3fff::/20"),
)
_NUMERIC = re.compile(r":|(^|\.)(\d+|0x[\da-f]*)$")
_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})+", re.ASCII)
_LOCAL_NAMES = (".localhost", ".local", ".internal", ".home.arpa")


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if any(ip in network for network in _CARRY_IPV4):
        ip = IPv4Address(ip.packed[-4:])
    if isinstance(ip, IPv6Address) and ip not in _UNICAST_IPV6:
        return False
    return ip.is_global and not any(ip in network for network in _SPECIAL)


def host_of(url: URL) -> str:
    """In ASCII, so that a look-alike letter shows."""
    return (url.raw_host or "").lower().removesuffix(".")


def web_url(text: str, reachable: Reachable = is_public) -> URL:
    """The URL as it would be requested, or a `ToolError` if it is plain that it must not be."""
    if len(text) > MAX_URL:
        raise ToolError(f"The URL is longer than {MAX_URL} characters.")
    try:
        url = URL(text.strip()).with_fragment(None)
    except ValueError:
        raise ToolError("That is not a valid URL.") from None
    host = host_of(url)
    if url.scheme not in ("http", "https") or not host:
        raise ToolError("The URL must start with https:// or http:// and name a host.")
    if url.raw_user is not None or url.raw_password is not None:
        raise ToolError("A URL with a user name or password cannot be fetched.")
    if not _may_be_reachable(host, reachable):
        raise ToolError(NOT_PUBLIC)
    return url


def _may_be_reachable(host: str, reachable: Reachable) -> bool:
    if not _NUMERIC.search(host):
        return bool(_NAME.fullmatch(host)) and not host.endswith(_LOCAL_NAMES)
    try:
        return reachable(str(ip_address(host)))
    except ValueError:  # a spelling such as 0x7f.1, which resolvers read in different ways
        return False
