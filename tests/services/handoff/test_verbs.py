import asyncio

import pytest

from schemas.events.handoffs import VERBS
from tests.support.fleet import CHARTER

WAY_TO = {
    "blocked": [],
    "ready": ["approve"],
    "running": ["approve", "claim"],
    "returned": ["approve", "complete"],
    "done": ["approve", "complete", "close"],
    "rejected": ["reject"],
    "cancelled": ["cancel"],
}
ANY_OPEN = {"cancel": "cancelled", "reassign": "blocked"}
ALLOWED = {
    "blocked": {"approve": "ready", "reject": "rejected", "comment": "blocked", **ANY_OPEN},
    "ready": {"claim": "running", "complete": "returned", "comment": "ready", **ANY_OPEN},
    "running": {"complete": "returned", "comment": "running", **ANY_OPEN},
    "returned": {"close": "done", "comment": "returned", **ANY_OPEN},
    "done": {"reopen": "blocked"},
    "rejected": {"reopen": "blocked"},
    "cancelled": {"reopen": "blocked"},
}
SAID = {"note": "Because", "to": "finance"}


async def handoff_in(fleet, status):
    """From Support to Tech."""
    name = (await fleet.operator.open("tech", origin="support"))["id"]
    for verb in WAY_TO[status]:
        await fleet.operator.do(verb, name)
    return name


@pytest.mark.parametrize("status", ALLOWED)
async def test_each_status_allows_its_verbs_and_no_others(fleet, status):
    for verb in VERBS:
        name = await handoff_in(fleet, status)

        reply = await fleet.operator.post(f"/api/handoffs/{name}/{verb}", SAID)

        if verb in ALLOWED[status]:
            assert reply.expect(200)["status"] == ALLOWED[status][verb]
        else:
            assert "The next step is: fleetbus handoff" in reply.error(409)
        assert (await fleet.operator.handoff(name))["status"] == ALLOWED[status].get(verb, status)


OWNERS, ASKERS = {"peter", "tech's agent"}, {"sam", "support's agent"}


@pytest.mark.parametrize(
    ("verb", "status", "allowed"),
    [
        ("approve", "blocked", {"peter"}),
        ("reject", "blocked", {"peter"}),
        ("claim", "ready", OWNERS),
        ("complete", "running", OWNERS),
        ("close", "returned", ASKERS),
        ("reassign", "blocked", OWNERS | ASKERS | {"marta"}),
        ("cancel", "blocked", OWNERS | ASKERS | {"marta"}),
        ("comment", "blocked", OWNERS | ASKERS | {"marta"}),
        ("reopen", "cancelled", OWNERS | ASKERS | {"marta"}),
    ],
)
async def test_who_may_use_each_verb(fleet, verb, status, allowed):
    clients = {name: await fleet.as_person(name) for name in ("marta", "sam", "peter", "olga", "nina")}
    clients |= {f"{name}'s agent": await fleet.as_agent(name) for name in ("support", "tech", "finance")}

    answers = {}
    for who, client in clients.items():
        name = await handoff_in(fleet, status)
        answers[who] = (await client.post(f"/api/handoffs/{name}/{verb}", SAID)).status

    assert answers == {who: 200 if who in allowed else 403 for who in clients}


async def test_an_admin_stands_in_where_a_department_names_no_member(fleet):
    nina, marta = await fleet.as_people("nina", "marta")
    await nina.open("office")

    assert "Only a member of Office" in (await nina.post("/api/handoffs/H-1/approve")).error(403)
    assert (await marta.do("approve", "H-1"))["approver"] == "marta"


async def test_a_requester_may_withdraw_a_request_but_not_move_it(fleet):
    nina = await fleet.as_person("nina")
    await nina.open("tech")

    assert (await nina.post("/api/handoffs/H-1/reassign", {"to": "support"})).status == 403
    assert (await nina.do("cancel", "H-1"))["status"] == "cancelled"


@pytest.mark.parametrize(
    ("origin", "to", "status"),
    [("support", "tech", "returned"), ("support", "finance", "done"), (None, "tech", "done")],
    ids=["stage", "delegate", "no from"],
)
async def test_completing_returns_staged_work_and_ends_the_rest(fleet, origin, to, status):
    await fleet.operator.open(to, origin=origin)
    await fleet.operator.do("approve", "H-1")

    completed = await fleet.operator.do("complete", "H-1", note="Sorted")

    assert (completed["status"], completed["resolution"]) == (status, "Sorted")


async def test_of_two_decisions_at_once_only_one_counts(fleet):
    await fleet.start("handoff")
    peter = await fleet.as_person("peter")
    await fleet.operator.open("tech")

    replies = await asyncio.gather(*(peter.post(f"/api/handoffs/H-1/{v}") for v in ("approve", "reject") * 3))

    assert sorted(reply.status for reply in replies) == [200, 409, 409, 409, 409, 409]
    assert len(await fleet.events("handoff.approved", "handoff.rejected")) == 1


async def test_reassigned_work_starts_again_under_its_new_owners_rules(fleet):
    await fleet.operator.open("support")
    await fleet.operator.do("claim", "H-1")

    moved = await fleet.operator.do("reassign", "H-1", to="TECH")

    assert (moved["to"], moved["status"], moved["claimed_by"]) == ("tech", "blocked", None)
    assert moved["intake"] == ["Say how to reproduce it."]


@pytest.mark.parametrize(
    ("verb", "said", "status", "words"),
    [
        ("reassign", {}, 400, "Say which department"),
        ("reassign", {"to": "finanse"}, 400, "Did you mean 'finance'?"),
        ("reassign", {"to": "tech"}, 409, "is with Tech already"),
        ("reassign", {"to": "support"}, 400, "Support asked for H-1, so it cannot own it"),
        ("comment", {"note": "  "}, 400, "needs a note"),
    ],
)
async def test_a_change_that_makes_no_sense_is_refused(fleet, verb, said, status, words):
    await handoff_in(fleet, "blocked")

    assert words in (await fleet.operator.post(f"/api/handoffs/H-1/{verb}", said)).error(status)


async def test_reopening_clears_the_last_outcome_and_keeps_the_history(fleet):
    await fleet.operator.open("support")
    await fleet.operator.do("complete", "H-1", note="Sorted")

    await fleet.operator.do("reopen", "H-1", note="It is back")

    handoff = await fleet.operator.handoff("H-1")
    assert (handoff["status"], handoff["resolution"]) == ("ready", None)
    assert [step["note"] for step in handoff["history"]] == [None, "Sorted", "It is back"]


async def test_what_was_rejected_needs_a_person_again_even_if_the_charter_has_relaxed(fleet):
    await handoff_in(fleet, "rejected")
    await fleet.apply(CHARTER.replace("members: [peter]", "members: [peter]\n    initial_status: ready"))

    assert (await fleet.operator.do("reopen", "H-1"))["status"] == "blocked"


async def test_rights_are_those_of_the_charter_in_force(fleet):
    peter, nina = await fleet.as_people("peter", "nina")
    await handoff_in(fleet, "blocked")

    await fleet.apply(CHARTER.replace("[peter]", "[nina]"))

    assert (await peter.post("/api/handoffs/H-1/approve")).status == 403
    assert (await nina.do("approve", "H-1"))["status"] == "ready"
