import re
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.platforms.markdown import PARSER
from services.platforms.rocketchat.rendering import render as for_rocketchat
from services.platforms.slack.rendering import render as for_slack
from services.platforms.splitting import split
from services.platforms.text import units

FRAGMENTS = [
    *("@", "all", "here", "@all", "&#64;", "<", ">", "!", "!channel", "&lt;", "&", "&amp;", "|", "\\"),
    *("https://chat.example/x", "?", "msg", "%6D", "sg", "=", "[", "](", ")", "*", "**", "_", "~~", "`"),
    *(
        "```",
        "~~~",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "    ",
        "- ",
        "1. ",
        "> ",
        "# ",
        "\n|-|-|\n",
        "😀",
        "\ud83d",
        "word",
    ),
]
hostile = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)
words = st.lists(st.text("ab😀<&", min_size=1, max_size=12), min_size=1, max_size=12).map(" ".join)
code = st.lists(words, min_size=1, max_size=12).map(lambda lines: "```py\nx" + "\nx".join(lines) + "\n```")
documents = st.lists(words.map("x{}".format) | code, min_size=1, max_size=8).map("\n\n".join)
sizes = st.sampled_from([len, lambda text: units(for_slack(text)), lambda text: units(for_rocketchat(text))])


@pytest.mark.parametrize(
    ("markdown", "rocketchat", "slack"),
    [
        (
            "# A **plan**\n*so* ~~not~~ `a<b`",
            "*A plan*\n\n_so_ ~not~ `a<b`",
            "*A plan*\n\n_so_ ~not~ `a&lt;b`",
        ),
        ("* a\n  * b\n\n3. c\n4. d", "- a\n    - b\n\n3. c\n4. d", "• a\n    • b\n\n3. c\n4. d"),
        ("> a\n> b", "> a\n> b", "> a\n> b"),
        ("[docs](https://a.example/b)", "[docs](https://a.example/b)", "<https://a.example/b|docs>"),
        (
            "[a.example](https://b.example)",
            "a.example (https://b.example)",
            "a.example (<https://b.example>)",
        ),
        ("![cat](https://a.example)", "[cat](https://a.example)", "<https://a.example|cat>"),
        ("```py\n@cache\ndef f(): ...", "```py\n@cache\ndef f(): ...\n```", "```\n@cache\ndef f(): ...\n```"),
        ("|a|b|\n|-|-|\n|long|**c**|", "```\na     b\nlong  c\n```", "```\na     b\nlong  c\n```"),
        ("ana@allianz.example, @tech", "ana@allianz.example, @\u200btech", "ana@allianz.example, @tech"),
        ("snake_case_name\n2 * 3", "snake_case_name\n2 * 3", "snake_case_name\n2 * 3"),
    ],
)
def test_markdown_is_rewritten_for_each_platform(markdown, rocketchat, slack):
    assert (for_rocketchat(markdown), for_slack(markdown)) == (rocketchat, slack)


@settings(max_examples=500)
@given(hostile)
def test_nothing_pings_quotes_or_loads_on_rocketchat(markdown):
    text = for_rocketchat(markdown)
    assert not re.search(r"@(all|here)\b", text)
    assert "msg" not in map(unquote, re.findall(r"[?&]([^?&=]*)=", text))
    assert "![" not in "".join(text.split("```")[::2])


@settings(max_examples=500)
@given(hostile)
def test_angle_brackets_hold_only_web_addresses_on_slack(markdown):
    assert "<" not in re.sub(r"<(https?://|mailto:)[^<>]*>", "", for_slack(markdown))


@pytest.mark.parametrize(
    "markdown", [">" * 3000 + "x", "*" * 3000 + "x" + "*" * 3000, "[" * 3000 + "x"], ids=len
)
def test_deep_nesting_loses_no_text(markdown):
    assert "x" in for_slack(markdown)


@given(st.lists(hostile, max_size=12).map("".join), st.integers(100, 300), sizes)
def test_any_text_splits_into_pieces_that_fit_and_lose_no_word(markdown, limit, size):
    pieces = split(markdown, limit, size)
    assert all(piece.strip() and size(piece) <= limit for piece in pieces)
    remaining = iter("".join(pieces))
    assert all(character in remaining for character in markdown if character.isalnum())


def contents(markdown):
    tokens = [token for token in PARSER.parse(markdown) if token.type in ("fence", "inline")]
    return [(token.info, character) for token in tokens for character in token.content if character.strip()]


@given(documents, st.integers(100, 400), sizes)
def test_code_stays_code_and_prose_stays_prose(markdown, limit, size):
    pieces = split(markdown, limit, size)
    assert [each for piece in pieces for each in contents(piece)] == contents(markdown)
    assert all(piece.count("```") % 2 == 0 and contents(piece) for piece in pieces)


def test_a_short_text_is_one_piece_and_a_blank_one_none():
    assert (split("hello", 100), split(" \n", 100)) == (["hello"], [])


def test_a_paragraph_is_the_best_place_then_a_sentence():
    first, second = "One two. " * 7 + "End.", "Three four five. " * 8
    assert split(f"{first}\n\n{second}", 100) == [
        first,
        ("Three four five. " * 5).strip(),
        ("Three four five. " * 3).strip(),
    ]


def test_code_that_fits_is_kept_whole():
    block = "```sh\n" + "make test\n\n" * 7 + "```"
    assert split(f"{'word ' * 8}\n{block}\nDone.", 100) == [("word " * 8).strip(), f"{block}\nDone."]
