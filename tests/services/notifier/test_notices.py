import pytest

from bus import dead_letters
from services.router.ranking import Ranker
from tests.support.fleet import FOR_TECH
from tests.support.waiting import until


async def test_the_asker_follows_every_step_and_each_department_hears_what_concerns_it(fleet):
    sam, peter = await fleet.as_people("sam", "peter")
    await sam.open("tech", "Export fails", "support", ticket_id="WEB-7", conversation="call")

    await peter.do("approve", "H-1")
    await peter.do("claim", "H-1")
    await peter.do("complete", "H-1", note="Fixed in 2.1")
    await sam.do("close", "H-1")
    await fleet.idle()

    assert await sam.told("call") == [
        "Handed to Tech as H-1, waiting for approval.",
        "H-1 was approved by Peter.",
        "H-1 was claimed by Peter.",
        "H-1 was completed by Peter, and is back with Support to close.\nResolution: Fixed in 2.1",
        "H-1 was closed by Sam.",
    ]
    assert (await sam.told("@support"))[-1].endswith("Request: Export fails\nResolution: Fixed in 2.1")
    assert await peter.told("@tech") == [
        "H-1 from Support, waiting for approval: Export fails\n"
        "Ticket: WEB-7\n"
        "Intake: Say how to reproduce it.\n"
        "To decide: fleetbus handoff approve H-1 (or reject)"
    ]
    assert await fleet.operator.told("@finance") == []


@pytest.mark.parametrize(
    ("verbs", "words"),
    [(["approve", "complete"], "Resolution: Paid in May"), (["reject"], "rejected by Olga")],
)
async def test_how_delegated_work_ends_reaches_the_conversation_and_the_department(fleet, verbs, words):
    sam, olga = await fleet.as_people("sam", "olga")
    await sam.open("finance", origin="support", conversation="call")

    for verb in verbs:
        await olga.do(verb, "H-1", note="Paid in May")

    for conversation in ("call", "@support"):
        assert (await sam.hears(conversation, words)).endswith("Paid in May")


async def test_the_owner_hears_when_work_is_withdrawn_or_comes_back(fleet):
    nina, sam = await fleet.as_people("nina", "sam")
    await nina.open("support")

    await nina.do("cancel", "H-1")
    await nina.do("reopen", "H-1")
    await fleet.idle()

    new, cancelled, reopened = await sam.told("@support")
    assert new == "H-1 from Nina, ready to be worked on: A request"
    assert cancelled.startswith("H-1 was cancelled by Nina.")
    assert "H-1 was reopened by Nina" in reopened


async def test_a_repeat_and_a_refusal_are_answered_where_they_were_asked(fleet):
    body = {"to": "tech", "title": "Export fails", "ticket_id": "WEB-7"}
    await fleet.operator.post("/api/handoffs", body)

    await fleet.operator.post("/api/handoffs", body | {"conversation": "call"})
    await fleet.operator.post("/api/handoffs", body | {"conversation": "call", "from": "tech"})
    await fleet.idle()

    assert await fleet.operator.told("call") == [
        "That is already open as H-1.",
        "Tech cannot hand work to itself. Name another department.",
    ]


async def test_whoever_waits_is_told_of_a_failure_and_a_retry_finishes_the_job(fleet, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Ranker, "__call__", lambda *_: 1 / 0)
        assert "could not be handled" in await fleet.operator.ask(FOR_TECH, conversation="mine")

    (name,) = await until(fleet.dead_letters)
    await dead_letters.settle(fleet.bus, name, "operator", retry=True)

    await fleet.operator.hears("mine", "Handed to Tech as H-1")
