"""The rule alone, on event types that it has never met."""

from typing import Literal

import pytest

from bus.codec import Stored, encode
from bus.core import Bus
from schemas.envelope import Body, Event, Wiring
from services.cli.records.redaction import Plan, Redaction


class Novel(Body, frozen=True):
    type = "novel"
    lane: str = "lane"
    mood: Literal["quite calm"] | None = None
    words: tuple[str, ...] = ()
    picture: str | None = None
    opaque: str | None = None


def redact(source, later, **envelope):
    """Erases the source, and returns what is left of a later event."""
    bus = Bus.at(
        "redis://127.0.0.1", Wiring({Novel: lambda data: [("queue", data.lane)]})
    )  # It never connects.
    first = Stored("1-0", "novel", encode(Event(Novel(words=(source,)), "T-1", "ana", "ana")).decode())
    event = Event(later, **{"trail": "T-2", "actor": "bob", "person": "bob"} | envelope)
    plan = Plan(id="plan", actor="operator", message="1-0")
    plan.add(first)
    redaction = Redaction(bus, plan)
    assert bus.log.decode(redaction(first)).data.words == ("[erased]",)
    return bus.log.decode(redaction(Stored("2-0", "novel", encode(event).decode()))).data, redaction


def test_what_follows_loses_its_prose_but_not_its_queue_or_its_validity():
    later = Novel(
        lane="a lane", mood="quite calm", words=("a summary", "word"), picture="A" * 999, opaque="x"
    )

    left, redaction = redact("a secret", later, trail="T-1", actor="agent:tech", cause="1-0")

    assert left == Novel(lane="a lane", mood="quite calm", words=("[erased]", "word"))
    assert redaction.unchangeable == {"2-0"}


@pytest.mark.parametrize(
    ("source", "later", "left"),
    [
        ("use password=Tr0ub4dor", "try tr0ub4dor!", "try [erased]!"),
        ("it is p@ss!word now", "see p@ss!word", "see [erased]"),
        ("my key: żółw12345", '{"key": "\\u017c\\u00f3\\u0142w12345"}', '{"key": "[erased]"}'),
        ("write to ana@example.com.", "Mail ana@example.com", "Mail [erased]"),
        ("see WEB-1234 and H-42 please", "WEB-1234 and H-42", "WEB-1234 and H-42"),
        ("could you please help me", "Could you please help me", "Could you please help me"),
        ("a b c d e f g h i", "She said: a b c d, e f g h i!", "She said: [erased]!"),
    ],
)
def test_someone_elses_words_lose_only_secrets_and_long_quotations(source, later, left):
    assert redact(source, Novel(words=(later,)))[0].words == (left,)


def test_a_short_quotation_goes_from_later_work_for_the_same_person():
    later = Novel(words=("You said the door code is blue, I think",))
    left, _ = redact("The door code is blue", later, actor="agent:tech", person="ana", cause="1-5")
    assert left.words == ("You said [erased], I think",)
