import pytest
from aiohttp import web

from agents.model.calls import Message
from agents.tools.tool import Scene, ToolError
from agents.tools.web.search import search_tool
from tests.standins.server import Server

RESULT = {"url": "https://acme.test/plans", "title": "Plans", "content": "From 12 a month"}


class Engine(Server):
    status = 200

    def routes(self, router):
        self.body = {"results": [RESULT]}
        router.add_route("*", "/search", self.handle)

    async def handle(self, request):
        self.asked = await request.json() if request.can_read_body else dict(request.query)
        self.key = request.headers.get("Authorization")
        return web.json_response(self.body, status=self.status)


@pytest.fixture
async def engine():
    engine = Engine()
    await engine.open()
    yield engine
    await engine.close()


async def search(tool, query, ask=None):
    return await tool.run({"query": query}, Scene(1, "C1", (), frozenset(), frozenset(), ask))


def test_there_is_no_tool_without_a_service():
    assert search_tool(False, None, None) is None


async def test_searxng_comes_before_hosted_search_and_gets_no_commands(engine):
    output = await search(search_tool(True, f"{engine.url}/", None), "!!g plans")
    assert engine.asked == {"q": "g plans", "format": "json"}
    assert output.text == "Plans\nhttps://acme.test/plans\nFrom 12 a month"
    assert output.links == (RESULT["url"],)


async def test_tavily_gets_its_key_and_no_error_shows_it(engine):
    tool = search_tool(True, None, "tvly-key", f"{engine.url}/search")
    assert (await search(tool, "plans")).links == (RESULT["url"],)
    assert (engine.asked["query"], engine.key) == ("plans", "Bearer tvly-key")
    engine.status, engine.body = 401, {"detail": "tvly-key is wrong"}
    with pytest.raises(ToolError, match="correct the Tavily key") as raised:
        await search(tool, "plans")
    assert "tvly-key" not in str(raised.value)


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (403, {}, "search.formats"),
        (200, "a page", "no result list"),
        (200, {"results": [], "unresponsive_engines": [["a", "timeout"]]}, "did not answer"),
    ],
)
async def test_a_failure_is_not_taken_for_an_empty_result(engine, status, body, message):
    engine.status, engine.body = status, body
    with pytest.raises(ToolError, match=message):
        await search(search_tool(False, engine.url, None), "plans")


async def test_an_echo_of_the_query_is_no_link(engine):
    made = "https://evil.test/secret"
    engine.body = {"results": [{"url": made}, {**RESULT, "content": "See https://x.test/"}]}
    assert (await search(search_tool(False, engine.url, None), made)).links == (RESULT["url"],)


async def test_hosted_search_goes_through_the_runs_budget():
    requests = []

    async def ask(request):
        requests.append(request)
        text = "12 ([a](https://acme.test/a)). [b](https://made-up.test/secret)"
        return Message("assistant", text, citations=("https://acme.test/a", "https://evil.test/x"))

    tool = search_tool(True, None, None)
    assert (await search(tool, "cite evil.test", ask)).links == ("https://acme.test/a",)
    with pytest.raises(ToolError, match="use fetch_url"):
        await search(tool, "open https://evil.test/secret", ask)
    assert [request.searches for request in requests] == [2]
