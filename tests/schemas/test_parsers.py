from hypothesis import given
from hypothesis import strategies as st

from schemas.commands import NAMES, as_typed_in_chat, parse_command
from schemas.mentions import mentioned

PIECES = ["/", "!", "stop", "LIST", "approve", "\u017ftop", " ", "\n", "\xa0", "```", "`", '"', "“", "”", ">"]
PIECES += ["@", "@tech", "@Front-Desk", "-", ".", "a", "\ud83d"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
AGENTS = {"tech": "tech", "Front Desk": "desk"}


@given(texts)
def test_a_command_is_a_known_word_at_the_very_start(text):
    if command := parse_command(text):
        assert command.name in NAMES and text.strip()[0] in "/!" and text.strip().endswith(command.rest)
    assert parse_command(f"x{text}") is None


@given(st.sampled_from(sorted(NAMES)), st.sampled_from("/!"), texts)
def test_a_command_keeps_whatever_follows_it(name, mark, rest):
    command = parse_command(f" {mark}{name.upper()} {rest}")
    assert (command.name, command.rest) == (name, rest.strip())


@given(texts)
def test_typing_for_chat_changes_only_slashes(text):
    assert as_typed_in_chat(text).replace("!", "/") == text.replace("!", "/")


@given(texts)
def test_a_mention_counts_once_and_never_in_code_or_a_quoted_line(text):
    found = mentioned(f"@tech {text}", AGENTS)
    assert found in (("tech",), ("tech", "desk"))
    assert mentioned(f"```{text.replace('`', '')}```", AGENTS) == ()
    assert mentioned("> " + text.replace("\n", " "), AGENTS) == ()
