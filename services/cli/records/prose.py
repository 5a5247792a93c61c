"""Which strings in an event are someone's words, and how to recognise them elsewhere."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from schemas import limits

ERASED = "[erased]"

# Prose is any string with a space in it, any very long one, and these even as one word.
PROSE = frozenset({
    "argument", "arguments", "comment", "guest_name", "name", "note", "prompt", "signature", "text", "title",
    "url",
})  # fmt: skip
# These go with the rest, but nobody wrote them as part of the message, so they are not looked for elsewhere.
_UNSAID = frozenset({"guest_name", "opaque", "signature", "url"})
# These name things or come from the charter, and stay as they are whatever they look like.
NAMES = frozenset({
    "about", "account", "addressed", "agent", "approval", "approver", "asked_in", "asker", "audience",
    "awaits", "chain", "charter", "conversation", "department", "departments", "destination", "dialogue",
    "guest", "handoff", "id", "intake", "job", "key", "link", "members", "memory", "mentions", "model",
    "named", "of", "origin", "owner", "parent", "person", "phrase", "previous", "profile", "queue",
    "requester", "room", "routine", "schedule", "scope", "settles", "then", "ticket_id", "timezone", "to",
    "tool", "trail", "user", "webhook",
})  # fmt: skip

WORD = re.compile(r"\w+")
SPACE = re.compile(r"\s")
_ID = re.compile(r"[A-Za-z]{1,10}-[0-9]{1,7}|[A-Z]-[0-9a-f]+|[0-9]{13}-[0-9]+")
_ODD = re.compile(
    r"(?=.*[0-9])(?=.*[^\W\d]).{6,}|[0-9+-]{9,}|(?=.+[@#$%^&*_+!?].).{8,}|(?=.*[a-z][A-Z].*[A-Z]).{8,}"
)
_NEAR_WORDS, FAR_WORDS, _SHORTEST = 4, 8, 6

Leaf = tuple[Any, Any, str]
"""A string in an event: what holds it, its key there, and the name of its field."""


def prose_in(event: Any) -> list[str]:
    return [
        text
        for holder, key, name in leaves_of(event["data"])
        if not (name in NAMES or name in _UNSAID) and (text := holder[key]) and is_prose(name, text)
    ]


def pattern_of(words: set[str]) -> re.Pattern[str]:
    """Also as they are written inside JSON, which a tool's arguments are."""
    forms = {form for word in words for form in (word, to_json(word).decode()[1:-1])}
    forms |= {to_json(word, ensure_ascii=True).decode()[1:-1] for word in words}
    return re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)", re.IGNORECASE)


def leaves_of(value: Any, name: str = "") -> Iterator[Leaf]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        field = key if isinstance(key, str) else name
        if isinstance(item, str):
            yield value, key, "tool" if key == "name" and "arguments" in value else field
        elif isinstance(item, dict | list):
            yield from leaves_of(item, field)


def is_prose(name: str, text: str) -> bool:
    return name in PROSE or len(text) > limits.ID_CHARS or bool(SPACE.search(text))


def odd_words(text: str) -> Iterator[str]:
    """Those that look like a password, a key, an address or a number."""
    for token in text.replace(ERASED, " ").split():
        for word in {
            token.strip(".,;:!?()[]{}<>\"'`"),
            *re.split(r"""[=:,;"'`()<>/?&]""", token.rstrip(".!?")),
        }:
            if len(word) <= limits.ID_CHARS and _ODD.fullmatch(word) and not _ID.fullmatch(word):
                yield word


def phrases_in(text: str) -> Iterator[str]:
    for part in text.split(ERASED):
        words = [word.casefold() for word in WORD.findall(part)]
        if len(words) < _NEAR_WORDS and _SHORTEST <= len(part.strip()) <= limits.ID_CHARS and words:
            yield from {" ".join(words)} - {"erased"}
        for length in (_NEAR_WORDS, FAR_WORDS):
            yield from (" ".join(words[at : at + length]) for at in range(len(words) - length + 1))


def without(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = list[str](), 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += [text[done:start], ERASED]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
