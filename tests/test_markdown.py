import html
import re
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.threads.markdown import pages
from handlers.inert import escape
from tests.standins.slack_rules import block_text, check_message

READER = MarkdownIt("commonmark", {"html": False}).enable("table")
ROOM = [{"type": "markdown", "text": "x" * 250}] * 4
PING = re.compile(
    r"<!(channel|here|everyone|subteam)|<@U2|<#C1|(?<![\w/])@(channel|here|everyone)\b", re.I
)
PINGS = [
    *("<!channel>", "<!here|here>", "<!everyone>", "<!subteam^S1>", "<@U2>", "<@U2|a>", "<#C1>"),
    *("@channel", "@here", "@Everyone", "&lt;!channel&gt;", "&#60;&#x40;U2>", r"\<\!here\>"),
    *("&commat;here", "@&#104;ere", r"\@channel", "<@&#85;2>", "<!CHANNEL>"),
]
IMAGES = [
    *("![a](http://i.example/a)", "![](http://i.example/a)", "![a][ref]", "![ref]", "![ref][]"),
    *("[![a](http://i.example/a)](http://b.example)", "![![a](http://i.example/a)](b)"),
    *("!![a](http://i.example/a)", "![a [b] c](http://i.example/a)", "![a\nb](http://i.example/a)"),
    *('<img src="http://i.example/a" alt="a">', "<IMG\nsrc=http://i.example/a>"),
]
REFERENCE = "\n\n[ref]: http://i.example/a\n\n"
SYNTAX = [
    *("\n", "\n\n", "\r\n", " ", "    ", "\t", "\u2028", "`", "``", "```", "\n```\n", "\n~~~py\n"),
    *("\n# ", "\n---\n", "\n===\n", "\n- ", "\n1. ", "\n  - ", "\n> ", "> ", "- ", "|", "\\", "!"),
    *("[", "]", "](", ")", "<", "@", "*", "\ue000", "é漢😀", "Some words. ", "<div>", REFERENCE),
    *("\n| a | b |\n|---|:-:|\n", "| WORD | WORD |\n", "\n" + "|a" * 25 + "\n" + "|-" * 25 + "\n"),
]

fragments = st.sampled_from(SYNTAX) | st.sampled_from([*PINGS, *IMAGES]) | st.just(" WORD ")
runs = st.builds(
    lambda parts, times: "".join(parts) * times,
    st.lists(fragments | st.text(max_size=3), min_size=1, max_size=6),
    st.sampled_from([1, 1, 1, 2, 30, 120, 500]),
)
seeded = settings(
    derandomize=True, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
)


def texts(markdown):
    return [block_text(page) for page in pages(markdown)]


def tokens(text, *kinds):
    found = [inner for token in READER.parse(text) for inner in [token, *(token.children or [])]]
    return [token for token in found if token.type in kinds]


def links(markdown):
    return [link.attrs["href"] for text in texts(markdown) for link in tokens(text, "link_open")]


def table(rows, columns):
    lines = [[f"r{row}c{column}" for column in range(columns)] for row in range(rows + 1)]
    lines.insert(1, ["---"] * columns)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def assert_acceptable(page):
    check_message({"blocks": page + ROOM}, update=False)
    text = block_text(page)
    assert not PING.search(text)
    assert not PING.search(html.unescape(re.sub(r"\\([<!@#])", r"\1", text)))
    if page[0]["type"] == "markdown":
        assert not tokens(text, "image")
        shape = "".join(token.tag[1] for token in tokens(text, "table_open", "tr_open", "th_open"))
        assert all(one.count("r") <= 100 and one.count("h") <= 20 for one in shape.split("a"))


@seeded
@given(st.lists(runs, max_size=6).map("".join))
def test_any_markdown_is_accepted_whole_and_harmless(markdown):
    numbers = iter(range(len(markdown)))
    markdown = re.sub("WORD", lambda _: f"w{next(numbers)}w", markdown)
    rich, plain = pages(markdown), pages(markdown, plain=True)
    for page, fallback in zip(rich, plain, strict=True):
        assert_acceptable(page)
        assert_acceptable(fallback)
        assert re.sub(r"[\s\u200b]", "", block_text(page)) == re.sub(
            r"[\s\u200b]", "", block_text(fallback)
        )
    shown = "".join(map(block_text, rich))
    assert set(re.findall(r"w\d+w", markdown)) <= set(re.findall(r"w\d+w", shown))
    if "<img" not in markdown.lower() and "[ref]" not in markdown:  # these are rewritten
        assert not Counter(filter(str.isalpha, markdown)) - Counter(shown)


@seeded
@given(st.lists(fragments | st.text(), max_size=8).map("".join))
def test_escaped_text_is_one_inert_line(text):
    line = escape(text)
    assert not re.search(r"[<>\n*~`]", line)
    assert not PING.search(html.unescape(line))


def test_escape_keeps_ordinary_titles():
    assert escape("Q&A on\nuser_id < 3") == "Q&amp;A on user_id &lt; 3"


@pytest.mark.parametrize("blank", ["", " \r\n\t", "\n" * 30_000], ids=len)
def test_blank_text_has_no_pages(blank):
    assert pages(blank) == []


@pytest.mark.parametrize(
    "frame", ["{}", "`{}`", "```\n{}\n```", "**{}**", "[{}](http://a.example)"]
)
def test_a_ping_is_broken_invisibly(frame):
    for ping in PINGS:
        [page] = pages(frame.format(ping))
        assert_acceptable(page)
        assert block_text(page).replace("\u200b", "") == frame.format(ping)


@pytest.mark.parametrize("image", IMAGES)
def test_an_image_becomes_a_link(image):
    [text] = texts(image + REFERENCE)
    assert not tokens(text, "image")
    assert "<img" not in text.lower()
    assert "http://i.example/a" in links(image + REFERENCE)


@pytest.mark.parametrize("frame", ["`{}`", "```\n{}\n```", "    {}", "- a\n  ```\n  {}\n  ```"])
def test_code_is_shown_as_written(frame):
    code = (
        "a < b && c List<String> <!DOCTYPE html> <!-- --> <![CDATA[ vec![1] ![a](b) <img src=a> "
        "@decorator @channel_layer me@here.example a <@ b <#if x> &lt; row[ref]"
    )
    markdown = frame.format(code) + REFERENCE.rstrip()
    assert texts(markdown) == [markdown]


def test_code_that_a_cut_exposes_holds_no_image():
    for page in pages("`" + "![a](http://i.example/a) " * 900 + "`"):
        assert_acceptable(page)


def test_links_survive_splitting():
    markdown = "[two words. More](http://a.example/@here) [see][ref] " * 40 + "word " * 50
    found = links(markdown + "[two words. More](http://a.example/@here)" * 900 + REFERENCE)
    assert Counter(found) == {"http://a.example/@here": 940, "http://i.example/a": 40}


def test_pages_break_before_a_heading():
    found = texts("".join(f"## Part {n}\n\n{'word ' * 300}\n\n" for n in range(30)))
    assert len(found) > 1
    assert all(text.startswith("## Part") and text.endswith("word") for text in found)


def test_a_long_paragraph_breaks_between_sentences():
    found = texts("One two three four. " * 2_000)
    assert len(found) > 1
    assert all(text.endswith("four.") for text in found)


@pytest.mark.parametrize(("opening", "indent"), [("", ""), ("1. Run:\n", "   "), ("", "> ")])
def test_long_code_is_fenced_again_on_each_page(opening, indent):
    code = "".join(f"# step {n}\nif a < {n}:\n\n    print('```')\n" for n in range(600))
    fenced = "".join(indent + line for line in f"```python\n{code}```\n".splitlines(True))
    fences = [fence for text in texts(opening + fenced) for fence in tokens(text, "fence")]
    assert {fence.info for fence in fences} == {"python"}
    assert "".join(fence.content for fence in fences) == code


@pytest.mark.parametrize(("rows", "columns"), [(99, 2), (100, 2), (3, 21), (250, 45)])
def test_a_large_table_keeps_each_cell_under_its_header(rows, columns):
    seen = set()
    for page in pages(table(rows, columns)):
        assert_acceptable(page)
        for grid in READER.render(block_text(page)).split("<table>")[1:]:
            header, *body = (re.findall(r"r(\d+)c(\d+)", row) for row in grid.split("<tr>")[1:])
            assert header[0] == ("0", "0")
            assert all([c for _, c in row] == [c for _, c in header] for row in body)
            seen.update(*body)
    assert len(seen) == rows * columns


def test_cells_beyond_the_header_are_shown():
    [text] = texts("| a | b |\n|---|---|\n| 1 | 2 | surplus |")
    assert "<td>surplus</td>" in READER.render(text)


def test_a_run_of_headings_shares_pages():
    assert len(pages("# Heading\n" * 200)) < 15


@pytest.mark.parametrize("unmarked", [1, 20])
def test_an_image_in_a_loosely_marked_quote_is_not_taken_for_code(unmarked):
    [page] = pages("> `a\n" + "b\n" * unmarked + "> c` ![a](http://i.example/a) `d`")
    assert_acceptable(page)
