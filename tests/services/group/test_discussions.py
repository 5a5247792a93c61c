import pytest

from schemas import limits
from tests.standins.model import WrongKey
from tests.support.agents import Gate
from tests.support.waiting import until

THREE = {"support": {}, "tech": {}, "finance": {}}
LAUNCH = {"groups": {"launch": {"members": list(THREE)}}}


async def discuss(fleet, text, to="launch", client=None):
    """Who said what, once the discussion has ended."""
    client, before = client or fleet.operator, len(await fleet.events("discussion.ended"))
    sent = await client.say(text, conversation="c", **({"to": to} if to else {}))

    async def ended():
        return [
            each for each in (await fleet.events("discussion.ended"))[before:] if each.trail == sent["trail"]
        ]

    await until(ended)
    lines = await client.messages("c")
    return [(line["author"], line["text"]) for line in lines if line["trail"] == sent["trail"]][1:]


def once(request):
    return "PASS" if len(request.messages) > 1 or request.model == "finance" else f"View of {request.model}."


async def test_everyone_is_asked_hears_the_others_and_a_round_of_passes_ends_it(staffed, model):
    model.script = once
    fleet = await staffed(THREE, **LAUNCH)
    assert await discuss(fleet, "Ready?") == [("support", "View of support."), ("tech", "View of tech.")]
    assert [request.model for request in model.requests] == ["support", "tech", "finance", "support"]
    assert (
        "the operator: Ready?\nSupport's agent: View of support.\nTech's agent: View of tech."
        in model.requests[2].last
    )
    assert "Ready?" not in model.requests[3].last


async def test_only_those_named_are_asked_and_they_can_name_others(staffed, model):
    model.script = lambda request: (
        "Over to @support." if request.model == "tech" and len(request.messages) == 1 else once(request)
    )
    fleet = await staffed(THREE, **LAUNCH)
    assert [author for author, _ in await discuss(fleet, "@tech, ready?")] == ["tech", "support"]
    assert "finance" not in [request.model for request in model.requests]


@pytest.mark.parametrize(
    ("to", "replies", "limit"),
    [("support, tech", 6, "3 rounds"), ("support,tech,finance,office", 10, "10 responses")],
)
async def test_the_caps_hold_for_each_message(staffed, model, to, replies, limit):
    model.script = lambda _: "More! @support @tech"
    fleet = await staffed(THREE | {"office": {}})
    for addressed in (to, None):
        *said, (_, notice) = await discuss(fleet, "Go", addressed)
        assert len(said) == replies and limit in notice


async def test_calling_on_the_person_pauses_it(staffed, model):
    model.script = lambda _: "@Nina, which date?"
    fleet = await staffed(THREE, **LAUNCH)
    assert len(await discuss(fleet, "Plan it", client=await fleet.as_person("nina"))) == 1


async def test_one_members_failure_or_silence_does_not_stop_the_others(staffed, model, monkeypatch):
    monkeypatch.setattr(limits, "SILENCE_MS", 1500)
    gate = Gate(lambda _: "Late.")
    model.script = lambda request: (
        {"support": WrongKey(), "finance": "Fine. @user"}.get(request.model) or gate(request)
    )
    fleet = await staffed(THREE, **LAUNCH)
    fleet.expected_dead_letters = 1
    unavailable, silent, last = await discuss(fleet, "slow")
    assert "unavailable" in unavailable[1] and "did not answer in time" in silent[1] and last[0] == "finance"


async def test_stop_and_a_new_message_each_end_the_discussion(staffed, model):
    model.script = Gate(lambda _: "PASS")
    fleet = await staffed(THREE, **LAUNCH)
    await fleet.operator.say("slow", to="launch", conversation="c")
    await until(lambda: model.requests)
    assert await discuss(fleet, "@support, never mind") == [("fleet", "Nobody had anything to add.")]
    await until(lambda: model.requests[0].cancelled)

    await fleet.operator.say("slow", conversation="c")
    await until(lambda: len(model.requests) == 3)
    assert "has the floor" in await fleet.operator.ask("/status", conversation="c")
    assert await fleet.operator.ask("/stop", conversation="c") == "Stopped."
    await fleet.idle()
    assert len(model.requests) == 3


async def test_bad_groups_are_refused(staffed, model):
    nina = await (await staffed(THREE | {"tech": {"allow": ["sam"]}}, **LAUNCH)).as_person("nina")
    for to, words in {
        "support,": "two to six",
        "support,nobody": "no department or agent",
        "support,office": "has no agent",
    }.items():
        assert words in (await nina.post("/api/messages", {"text": "x", "to": to})).error(400)
    assert "may not use" in await nina.ask("x", to="launch")
    assert not model.requests
