import asyncio
import gzip
import socket
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.abc import AbstractResolver

from agents.tools.tool import Scene, ToolError
from agents.tools.web import fetch as fetching
from agents.tools.web.download import MAX_BYTES, Network
from tests.standins.server import Server

ARTICLE = f"""<html><head><title>Prices</title><script>track()</script></head><body>
<nav><a href="/login">Sign in</a></nav><article><h1>Plans</h1>
<p>{"The team plan covers every member of a workspace. " * 8} It costs 12 € at the café.</p>
<p>Read <a href="terms">the terms</a> and <a href="https://other.test/a?b=1&amp;c=2">a review</a>
before you decide which of the plans suits you.</p></article></body></html>"""


class Loopback(AbstractResolver):
    """Every name leads to the test's own server, and no query is sent."""

    async def resolve(self, host, port=0, family=0):
        address = {"hostname": host, "host": "127.0.0.1", "port": port}
        return [{**address, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        pass


class Site(Server):
    def __init__(self):
        self.requests = []
        self.reply = lambda request: document(b"hello")
        self.network = Network(lambda address: address == "127.0.0.1", Loopback())

    def routes(self, router):
        router.add_get("/{path:.*}", self.handle)

    async def handle(self, request):
        self.requests.append(request)
        reply = self.reply(request)
        return await asyncio.Event().wait() if reply is None else reply

    def at(self, path, host="site.test"):
        return self.url.replace("127.0.0.1", host) + path

    async def fetch(self, path, said="www.site.test", **arguments):
        async def document_text(data, name):
            self.file_name = name
            return data.decode()

        scene = Scene(1, "C1", (said,), frozenset(), frozenset(), None)
        tool = fetching.fetch_tool(document_text, self.network)
        return await tool.run({"url": self.at(path), **arguments}, scene)


def document(data, **headers):
    return web.Response(body=data, content_type="application/pdf", headers=headers)


def redirect(to):
    return web.Response(status=302, headers={"Location": to, "Set-Cookie": "id=1"})


@pytest.fixture
async def site():
    site = Site()
    await site.open()
    yield site
    await site.close()


async def test_a_page_gives_its_main_text_and_links(site):
    site.reply = lambda _: web.Response(text=ARTICLE, content_type="text/html", charset="cp1252")
    output = await site.fetch("/plans/team", said=site.at("/plans/team"))
    assert "12 € at the café" in output.text
    text, others = output.text.split("Other links:")
    assert "Sign in" not in text and "track()" not in text
    assert others == f"\n- [Sign in]({site.at('/login')})"
    assert {site.at("/plans/terms"), "https://other.test/a?b=1&c=2"} <= set(output.links)


async def test_json_is_given_as_it_is(site):
    site.reply = lambda _: web.Response(body='{"a": "<é>"}'.encode(), content_type="text/json")
    assert (await site.fetch("/")).text.endswith('{"a": "<é>"}')


async def test_a_document_is_named_by_its_type_not_by_the_site(site):
    site.reply = lambda _: document(b"words", **{"Content-Disposition": 'inline; filename="../x"'})
    assert (await site.fetch("/2401.00001")).text.endswith("words")
    assert site.file_name == "download.pdf"


async def test_a_long_text_comes_in_pages_that_lose_nothing(site):
    words = [f"word{number}" for number in range(2000)]
    site.reply = lambda _: document(" ".join(words).encode())
    first, second = [(await site.fetch("/", page=page)).text for page in (1, 2)]
    assert "page=2" in first and "Page 2 of 2" in second
    assert [word for word in f"{first} {second}".split() if word.startswith("word")] == words
    with pytest.raises(ToolError, match="last is page 2"):
        await site.fetch("/", page=3)


async def test_by_default_a_name_that_leads_to_loopback_is_not_connected_to(site):
    site.network = Network(resolver=Loopback())
    with pytest.raises(ToolError, match="private or local"):
        await site.fetch("/")
    assert not site.requests


@pytest.mark.parametrize("host", ["127.0.0.1", "other.test"])
async def test_the_address_is_checked_again_at_each_hop(site, host):
    site.network = replace(site.network, reachable=lambda address: not site.requests)
    site.reply = lambda _: redirect(site.at("/inside", host))
    with pytest.raises(ToolError, match="private or local"):
        await site.fetch("/")
    assert len(site.requests) == 1


async def test_redirects_end_and_carry_no_cookie(site):
    site.reply = lambda _: redirect("/again")
    with pytest.raises(ToolError, match="more than 8 times"):
        await site.fetch("/")
    assert not any(request.cookies for request in site.requests)


async def test_only_a_url_that_the_model_did_not_make_may_redirect_to_another_site(site):
    elsewhere = site.at("/secret", "other.test")
    site.reply = lambda request: redirect(elsewhere) if request.path == "/go" else document(b"hi")
    with pytest.raises(ToolError, match="another site"):
        await site.fetch("/go?to=secret")
    assert len(site.requests) == 1
    assert elsewhere in (await site.fetch("/go", said=site.at("/go"))).links


@pytest.mark.parametrize("path", ["/echo?q=ZXZpbC50ZXN0", "/echo/%65vil.test/secret"])
async def test_a_site_that_echoes_cannot_make_a_link_free(site, path):
    site.reply = lambda _: document(b"Nothing on https://evil.test/secret")
    assert (await site.fetch(path)).links == ()
    assert (await site.fetch("/plain/page")).links == ("https://evil.test/secret",)


async def test_size_is_counted_after_decompression(site):
    packed = gzip.compress(bytes(MAX_BYTES + 1), 1)
    site.reply = lambda _: document(packed, **{"Content-Encoding": "gzip"})
    with pytest.raises(ToolError, match="20 MB"):
        await site.fetch("/")


async def test_a_silent_site_times_out(site):
    site.network = replace(site.network, seconds=0.05)
    site.reply = lambda _: None
    with pytest.raises(ToolError, match="did not arrive"):
        await site.fetch("/")


async def test_extraction_that_takes_too_long_is_stopped(site, monkeypatch):
    monkeypatch.setattr(fetching, "EXTRACT_SECONDS", 0.01)
    site.reply = lambda _: web.Response(text=ARTICLE, content_type="text/html")
    with pytest.raises(ToolError, match="too large or tangled"):
        await site.fetch("/")


async def test_an_error_status_is_named(site):
    site.reply = lambda _: web.Response(status=404)
    with pytest.raises(ToolError, match="404"):
        await site.fetch("/")
