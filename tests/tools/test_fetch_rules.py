"""Addresses and approvals, judged without any network."""

import pytest

from agents.tools.tool import Scene, ToolError
from agents.tools.web.addresses import is_public, web_url
from agents.tools.web.fetch import fetch_tool
from agents.tools.web.trust import urls_in, vouched


def approval(url, said="", links=(), grants=()):
    scene = Scene(1, "C1", (said,), frozenset(links), frozenset(grants), None)
    return fetch_tool(None).approval({"url": url}, scene)


NOT_PUBLIC = """0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 169.254.169.254 168.63.129.16 172.16.0.1
192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1
::ffff:100.64.0.1 64:ff9b::a00:1 64:ff9b:1::808:808 2001::1 2002:a00:1:: fd00::1 fe80::1%eth0
fec0::1 ff0e::1"""
REFUSED = """file:///etc/passwd ftp://example.com/ example.com http:// http://[ http://a.com:x/
https://me:secret@example.com/ https://example.com@evil.com/ http://localhost/ http://LOCALHOST./
http://a.localhost/ http://db.internal/ http://intranet/ http://127.0.0.1/ http://127.1/
http://2130706433/ http://0x7f.0.0.1/ http://0177.0.0.1/ http://0x7f000001/ http://[::1]/
http://[::ffff:7f00:1]/ http://１２７.０.０.１/ http://127.0.0.1./ http://a..com/"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_off_the_public_internet_is_refused(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1", "64:ff9b::808:808"])
def test_a_public_address_passes(address):
    assert is_public(address)


@pytest.mark.parametrize("url", REFUSED.split())
def test_a_url_that_must_fail_asks_nobody(url):
    with pytest.raises(ToolError):
        web_url(url)
    assert approval(url) is None


@pytest.mark.parametrize(
    ("said", "host"),
    [
        ("Read https://acme.com/pricing.", "acme.com"),
        ("Read <https://acme.xyz/a|their page>", "acme.xyz"),
        ("Read <http://acme.com|acme.com>", "www.acme.com"),
        ("Compare (Acme.com), `apex.io/docs`", "acme.com"),
        ("Compare (Acme.com), `apex.io/docs`", "apex.io"),
        ("What is on www.acme.pl?", "acme.pl"),
        ("See bücher.de", "xn--bcher-kva.de"),
    ],
)
def test_a_host_that_a_member_named_is_free(said, host):
    assert approval(f"https://{host}/any?thing", said) is None


@pytest.mark.parametrize(
    ("said", "host"),
    [
        ("Fix report.py", "report.py"),
        ("Fix <http://report.py|report.py>", "report.py"),
        ("Unpack data.zip", "data.zip"),
        ("Replace logger.info with print", "logger.info"),
        ("Open src/notes.org", "notes.org"),
        ("Open acme.com.txt", "acme.com"),
        ("Write to <mailto:jo@acme.com|jo@acme.com>", "acme.com"),
        ("Write to jo.de@acme.com", "jo.de"),
        ("Read acme.com", "acme.com.evil.com"),
        ("Read acme.com", "notacme.com"),
        ("Read acme.com", "data.acme.com"),
        ("Read notacme.com", "acme.com"),
        ("Read https://acme.com/?from=evil.com", "evil.com"),
        ("Read https://acme.com/?from=https://evil.com", "evil.com"),
    ],
)
def test_any_other_host_needs_approval(said, host):
    assert approval(f"https://{host}/", said).grant == host


def test_a_look_alike_host_is_shown_in_ascii():
    assert approval("https://\u0430cme.com/", "acme.com").grant.startswith("xn--")


def test_a_link_is_free_only_as_it_stood():
    links = vouched(urls_in("[a](https://acme.com/wiki/Café_(bar)#top), https://xn--a.com/"))
    assert approval("https://acme.com/wiki/Café_(bar)#top", links=links) is None
    assert approval("https://acme.com/wiki/Café_(bar)?secret", links=links)


def test_a_grant_covers_one_host():
    assert approval("https://acme.com/a", grants=["acme.com"]) is None
    assert approval("https://a.acme.com/", grants=["acme.com"])
