"""The checker passes a sound record, and names each way of spoiling it."""

import pytest

from tests.chaos.checker import Checker
from tests.chaos.evidence import Evidence
from tests.chaos.visits import Visit


def sound():
    visits = [
        Visit(
            "say", "http", "ann", ["m1", "m2"], place="a", told=["ANSWER m1 say"], receipts={"say m1": "1-0"}
        ),
        Visit("ticket", "thread", "ann", ["m3"], place="b"),
        Visit("comment", "direct", "ann", ["m4"], place="c", approves=False),
        Visit("handoff", "thread", "ann", ["m5"], place="d"),
    ]
    return Evidence(
        visits,
        told={
            "a": ["ANSWER m1 say", "ANSWER m2 say"],
            "b": ["ANSWER m3 ticket Created WEB-1"],
            "c": ["ANSWER m4 comment Not run: a person denied it."],
            "d": ["Handed to Tech as H-1.", "ANSWER m5 handoff", "ANSWER m5 fixed"],
        },
        kept={"a": [("say m1", "1-0")]},
        histories={"m2": {("m1",)}},
        tickets=["m3"],
        handoffs=[{"id": "H-1", "title": "m5", "to": "tech", "status": "done"}],
        channel=["H-1 from Support"],
        webhook=[("2-0", "H-1 from Support")] * 2,
        replay={"ok": True, "events": 9},
    )


SPOILS = {
    "an answer twice": ("doubled", lambda seen: seen.told["a"].append("ANSWER m2 say")),
    "no answer": ("lost", lambda seen: seen.told["a"].pop()),
    "answers swapped": ("order", lambda seen: seen.told["d"].reverse()),
    "another's answer": ("stray", lambda seen: seen.told["a"].append("ANSWER m3 say")),
    "a notice twice": ("doubled", lambda seen: seen.told["d"].append("Handed to Tech as H-1.")),
    "an accepted message gone": ("lost", lambda seen: seen.kept["a"].clear()),
    "another's history": ("history", lambda seen: seen.histories["m2"].add(("m3",))),
    "a ticket twice": ("doubled", lambda seen: seen.tickets.append("m3")),
    "a ticket only claimed": ("misreported", lambda seen: seen.tickets.clear()),
    "a denied call made": ("unapproved", lambda seen: seen.comments.append("m4")),
    "a handoff twice": ("doubled", lambda seen: seen.handoffs.append(seen.handoffs[0] | {"id": "H-2"})),
    "a handoff left open": ("lost", lambda seen: seen.handoffs[0].update(status="running")),
    "a webhook under a new key": ("doubled", lambda seen: seen.webhook.append(("3-0", "H-1 from Support"))),
    "a routine too often": ("doubled", lambda seen: setattr(seen, "routine_runs", 1)),
    "a backlog": ("stuck", lambda seen: seen.unfinished.append("tools holds 1")),
    "an error 500": ("refused", lambda seen: seen.odd_replies.append("POST /api/messages answered 500")),
    "damaged views": ("views", lambda seen: seen.replay.update(ok=False)),
}


def test_a_sound_record_passes():
    assert Checker(sound()).violations == []


@pytest.mark.parametrize("name", SPOILS)
def test_a_spoilt_record_fails(name):
    seen, (kind, spoil) = sound(), SPOILS[name]
    spoil(seen)
    assert kind in {violation.kind for violation in Checker(seen).violations}
