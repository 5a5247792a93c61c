import asyncio

import pytest

from schemas import limits
from schemas.errors import FleetError
from tests.support.fleet import CHARTER

TICKET = {"from": "support", "to": "tech", "title": "Export fails", "ticket_id": "WEB-7"}
ALL_READY = "departments:\n" + "".join(
    f"  d{n}: {{owns: job {n}, initial_status: ready}}\n" for n in range(8)
)


async def test_a_handoff_carries_its_context_its_source_and_the_owners_intake_rules(fleet):
    sam = await fleet.as_person("sam")

    opened = await sam.open(
        "Tech", "Export\nfails", "SUPPORT", context="Since Monday", ticket_id=4711, conversation="call"
    )

    expected = {
        "id": "H-1",
        "from": "support",
        "to": "tech",
        "title": "Export fails",
        "context": "Since Monday",
        "ticket_id": "4711",
        "status": "blocked",
        "resolution": None,
        "requester": "sam",
        "intake": ["Say how to reproduce it."],
    }
    assert {name: opened[name] for name in expected} == expected
    await sam.hears("call", "Handed to Tech as H-1")
    assert (await sam.get(opened["link"])).status == 200


async def test_it_starts_ready_only_for_those_who_may_use_the_owners_agent(start_fleet):
    fleet = await start_fleet(CHARTER + "profiles:\n  support: {allow: [peter]}")

    opened = [await each.open("support") for each in await fleet.as_people("peter", "marta", "nina")]

    assert [(each["status"], each["hold"]) for each in opened] == [
        ("ready", None),
        ("ready", None),
        ("blocked", "not_allowed"),
    ]


async def test_no_handoff_goes_to_its_own_department(fleet):
    reply = await fleet.operator.post("/api/handoffs", TICKET | {"from": "Tech"})

    assert "cannot hand work to itself" in reply.error(400)


async def test_only_its_own_may_ask_in_a_departments_name(fleet):
    nina, agent = await fleet.as_person("nina"), await fleet.as_agent("finance")

    for outsider in (nina, agent):
        assert "Only members of Support" in (await outsider.post("/api/handoffs", TICKET)).error(403)
    assert (await agent.open("tech"))["from"] == "finance"


async def test_ids_are_sequential_across_replicas(fleet):
    await fleet.start("handoff", "handoff")

    opened = await asyncio.gather(*(fleet.operator.open("tech") for _ in range(30)))

    assert {each["id"] for each in opened} == {f"H-{n}" for n in range(1, 31)}


async def test_a_ticket_that_is_open_is_not_handed_off_twice(fleet):
    await fleet.start("handoff")
    bodies = [TICKET, TICKET | {"ticket_id": "web-7"}] * 3

    replies = await asyncio.gather(*(fleet.operator.post("/api/handoffs", body) for body in bodies))

    assert sorted(reply.status for reply in replies) == [200, 200, 200, 200, 200, 201]
    assert {reply.body["id"] for reply in replies} == {"H-1"}
    assert {reply.body.get("message") for reply in replies} == {None, "That is already open as H-1."}


async def test_a_repeat_has_the_same_from_to_and_ticket(fleet):
    others = [{}, {"from": "finance"}, {"to": "office"}, {"ticket_id": "WEB-8"}, *[{"ticket_id": None}] * 2]

    replies = [await fleet.operator.post("/api/handoffs", TICKET | other) for other in others]

    assert [reply.status for reply in replies] == [201] * 6


async def test_a_ticket_can_be_handed_off_again_only_once_its_handoff_has_ended(fleet):
    operator = fleet.operator
    await operator.post("/api/handoffs", TICKET)
    await operator.do("approve", "H-1")
    await operator.do("complete", "H-1")
    assert (await operator.post("/api/handoffs", TICKET)).expect(200)["status"] == "returned"

    await operator.do("close", "H-1")

    assert (await operator.post("/api/handoffs", TICKET)).expect(201)["id"] == "H-2"
    assert "already open as H-2" in (await operator.post("/api/handoffs/H-1/reopen")).error(409)


async def test_reassigning_cannot_make_a_twin(fleet):
    for to in ("tech", "office"):
        await fleet.operator.post("/api/handoffs", TICKET | {"to": to})

    reply = await fleet.operator.post("/api/handoffs/H-2/reassign", {"to": "tech"})

    assert "already open as H-1" in reply.error(409)


async def test_a_repeat_of_someone_elses_request_does_not_show_it(fleet):
    nina, olga = await fleet.as_people("nina", "olga")
    await nina.open("tech", "A private matter", context="More of it", ticket_id="WEB-7")

    repeat = (await olga.post("/api/handoffs", TICKET | {"from": None})).expect(200)

    assert repeat["id"] == "H-1"
    assert not {"title", "context", "requester", "trail"} & repeat.keys()


async def test_a_call_repeated_with_its_id_opens_nothing_new(fleet):
    first, again = [await fleet.operator.open("tech", id="call-1") for _ in range(2)]

    assert again == first
    assert len(await fleet.events("handoff.requested")) == 1


async def test_work_that_comes_round_in_a_loop_waits_for_a_person(start_fleet):
    fleet = await start_fleet(ALL_READY)

    hops = [
        await fleet.operator.open(to, origin=origin, ticket_id="T-1")
        for origin, to in [("d0", "d1"), ("d1", "d2"), ("d2", "d0")]
    ]

    assert [(each["status"], each["hold"]) for each in hops] == [("ready", None)] * 2 + [("blocked", "loop")]
    assert len({each["trail"] for each in hops}) == 1
    assert (await fleet.operator.do("approve", "H-3"))["status"] == "ready"


async def test_a_chain_past_the_hop_limit_waits_for_a_person(start_fleet):
    fleet = await start_fleet(ALL_READY)

    holds, parent = [], None
    for n in range(limits.HOPS + 1):
        opened = await fleet.operator.open(f"d{n + 1}", origin=f"d{n}", parent=parent)
        holds, parent = [*holds, opened["hold"]], opened["id"]

    assert holds == [None] * limits.HOPS + ["hop_limit"]


async def test_reassigning_is_a_hop(start_fleet):
    fleet = await start_fleet(ALL_READY)
    await fleet.operator.open("d0")

    holds = [(await fleet.operator.do("reassign", "H-1", to=to))["hold"] for to in ("d1", "d0")]

    assert holds == [None, "loop"]


async def test_a_return_is_no_hop(start_fleet):
    fleet = await start_fleet(ALL_READY)

    for _ in range(limits.HOPS + 1):
        opened = await fleet.operator.open("d1", origin="d0", ticket_id="T-1")
        assert (opened["status"], opened["chain"]) == ("ready", ["d0", "d1"])
        await fleet.operator.do("complete", opened["id"])
        await fleet.operator.do("close", opened["id"])


@pytest.mark.parametrize("parent", ["H-1", "H-99", "nonsense"])
async def test_a_parent_must_be_the_asking_departments_own(fleet, parent):
    await fleet.operator.open("finance")

    reply = await fleet.operator.post("/api/handoffs", TICKET | {"parent": parent})

    assert "must be a handoff that the 'from' department owns" in reply.error(400)


@pytest.mark.parametrize(("origin", "to"), [("tech", "office"), ("office", "tech")])
async def test_a_charter_cannot_drop_a_department_with_open_work(fleet, origin, to):
    without_office = CHARTER.partition("  office:")[0]
    await fleet.operator.open(to, origin=origin)

    with pytest.raises(FleetError, match=r"drops 'office' \(1 open\)"):
        await fleet.apply(without_office)
    await fleet.operator.do("cancel", "H-1")
    await fleet.apply(without_office)

    assert "'office' has left the charter" in (await fleet.operator.post("/api/handoffs/1/reopen")).error(409)
