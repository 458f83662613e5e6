"""Which URLs may be fetched unasked.

A URL that the model makes up can carry the run's data to whoever owns the host. So a URL is free
only if people chose its host, or if the model had no hand in it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from yarl import URL

from agents.tools.tool import Scene, ToolError
from agents.tools.web.addresses import host_of, web_url

MAX_LINKS = 300

_URL = re.compile(r"""https?://(?:[^\s<>"`|()\[\]\\]|\([^\s<>"()]{0,200}\))+""", re.IGNORECASE)
_SLACK_LINK = re.compile(r"<(https?://([^\s<>|]+))\|([^<>]*)>")
_BARE = re.compile(r"((?:[\w-]+\.)+([a-z]+))(?::\d+)?(?:[/?#].*)?")
# Not every top-level domain: report.py, notes.md, data.zip and logger.info are for sale too.
_ENDINGS = re.compile(
    "com|org|net|edu|gov|io|ai|dev|co|eu|uk|de|fr|es|it|nl|be|ch|se|dk|fi|ie|cz|ca|au|nz|jp|kr|cn|br"
)


def urls_in(text: str) -> list[str]:
    return [found.rstrip(".,;:!?'*") for found in _URL.findall(text)]


def is_free(url: URL, scene: Scene) -> bool:
    hosts = {host_of(named) for named in _named(scene.said)} | scene.grants
    return _site(host_of(url)) in map(_site, hosts) or _is_link(url, scene)


def is_given(url: URL, scene: Scene) -> bool:
    """Whether the model added nothing to the URL, so that nothing in the reply is its own echo."""
    typed = {(_site(host_of(named)), named.raw_path_qs) for named in _named(scene.said)}
    asked = (_site(host_of(url)), url.raw_path_qs)
    return url.raw_path_qs == "/" or asked in typed or _is_link(url, scene)


def vouched(found: Iterable[str], written: str = "") -> tuple[str, ...]:
    """The found URLs that become free: none on a host that the model wrote into its request."""
    written = unquote(unquote(written)).casefold()
    links = (
        str(url)
        for url in _parsed(found)
        if not any(_site(host) in written for host in (host_of(url), url.host or ""))
    )
    return tuple(dict.fromkeys(links))[:MAX_LINKS]


def _is_link(url: URL, scene: Scene) -> bool:
    return str(url) in scene.links


def _site(host: str) -> str:
    return host.removeprefix("www.")


def _parsed(texts: Iterable[str]) -> Iterator[URL]:
    for text in texts:
        with suppress(ToolError, UnicodeError):
            url = web_url(text, lambda address: True)
            if url.host:  # raises for malformed punycode
                yield url


def _named(said: Iterable[str]) -> Iterator[URL]:
    for message in said:
        # Slack makes a link of whatever looks like a domain, so that proves nothing.
        text = _SLACK_LINK.sub(lambda m: f" {m[2] if m[2] == m[3] else m[1]} ", message)
        text = text.replace("&amp;", "&")
        yield from _parsed(urls_in(text))
        yield from _parsed(_bare_domains(_URL.sub(" ", text)))


def _bare_domains(text: str) -> Iterator[str]:
    for word in re.split(r"[\s,;<>]+", text):
        word = word.lstrip("([\"'`*_“‘").rstrip(")]\"'`*_”’.:!?")
        bare = _BARE.fullmatch(word.lower())
        if bare and (_ENDINGS.fullmatch(bare[2]) or bare[1].startswith("www.")):
            yield f"https://{word}"
