import pytest

from schemas import limits
from tests.support.fleet import FOR_FINANCE, FOR_TECH, UNCLEAR


async def everyone(fleet):
    people = {name: await fleet.as_person(name) for name in ("marta", "sam", "peter", "olga", "nina")}
    return people | {f"{name}'s agent": await fleet.as_agent(name) for name in ("tech", "finance")}


async def readers(clients, path):
    statuses = {name: (await client.get(path)).status for name, client in clients.items()}
    assert set(statuses.values()) <= {200, 404}
    return {name for name, status in statuses.items() if status == 200}


async def test_a_handoff_is_for_its_requester_both_departments_and_admins(fleet):
    clients = await everyone(fleet)
    await clients["nina"].open("tech", ticket_id="WEB-1")
    await fleet.operator.open("finance", origin="support", ticket_id="WEB-2")
    await fleet.idle()

    for number, expected in [
        (1, {"marta", "nina", "peter", "tech's agent"}),
        (2, {"marta", "sam", "olga", "finance's agent"}),
    ]:
        handoff = await fleet.operator.handoff(f"H-{number}")
        for path in ("handoffs/{id}", "trails/{id}", "trails/{trail}", "trails/{ticket_id}"):
            assert await readers(clients, "/api/" + path.format(**handoff)) == expected
        for query in ({}, {"department": handoff["to"]}, {"status": "blocked"}):
            lists = {name: await client.handoffs(**query) for name, client in clients.items()}
            assert {
                name for name in lists if handoff["id"] in [each["id"] for each in lists[name]]
            } == expected


async def test_a_conversation_is_for_its_person_and_an_inbox_for_its_department(fleet):
    clients = await everyone(fleet)
    await clients["nina"].ask(FOR_TECH, conversation="c")

    assert await readers(clients, "/api/conversations/nina~c") == {"nina", "marta"}
    assert await readers(clients, "/api/conversations/@Tech") == {"peter", "tech's agent", "marta"}
    assert [(line["role"], line["author"]) for line in await clients["nina"].messages("c")] == [
        ("person", "nina"),
        ("fleet", "fleet"),
    ]


async def test_a_trail_shows_that_a_private_step_happened_and_not_what_was_said(fleet):
    nina, peter = await fleet.as_people("nina", "peter")
    await nina.ask(UNCLEAR, conversation="c")
    await nina.ask("tech", conversation="c")

    events = await peter.trail("H-1")

    private = [event for event in events if event["type"] in ("message.received", "question.asked")]
    assert [(event["private"], event["data"]) for event in private] == [(True, {})] * 3
    assert not any(event["private"] for event in await fleet.operator.trail("H-1"))


async def test_work_that_is_passed_on_stays_hidden_from_the_first_requester(fleet):
    nina, peter = await fleet.as_people("nina", "peter")
    await nina.open("tech")

    await peter.open("finance", "Between us", "tech", parent="H-1", context="Between us")
    await fleet.idle()

    assert "Between us" in str(await peter.trail("H-1"))
    assert "Between us" not in str(await nina.trail("H-1"))


async def test_a_department_stops_seeing_work_that_has_left_it(fleet):
    peter, olga = await fleet.as_people("peter", "olga")
    await fleet.operator.open("tech")

    await peter.do("reassign", "H-1", to="finance")
    await olga.do("comment", "H-1", note="Between us")
    await fleet.idle()

    assert (await peter.get("/api/handoffs/H-1")).status == 404
    assert await peter.handoffs() == []
    assert "Between us" not in str((await peter.get("/api/trails/H-1")).body)


async def test_a_strangers_attempt_leaves_no_mark_and_opens_no_door(fleet):
    nina = await fleet.as_person("nina")
    await fleet.operator.open("tech", "Between us")
    await fleet.idle()
    before = await fleet.operator.trail("H-1")

    assert (await nina.post("/api/handoffs/H-1/comment", {"note": "Hello"})).status == 403
    sent = await nina.say("/comment H-1 Hello")
    await fleet.idle()

    assert await fleet.operator.trail("H-1") == before
    assert "Between us" not in str(await nina.trail(sent["trail"]))


async def test_ids_that_people_choose_are_their_own(fleet):
    nina, sam = await fleet.as_people("nina", "sam")

    await nina.ask(FOR_TECH, conversation="c", id="m")
    await sam.ask(FOR_FINANCE, conversation="c", id="m")

    assert [(await each.messages("c"))[0]["text"] for each in (nina, sam)] == [FOR_TECH, FOR_FINANCE]
    assert (await sam.trail("m"))[0]["data"]["text"] == FOR_FINANCE
    for theirs in ({"conversation": "nina~c"}, {"conversation": "@support"}, {"id": "nina~m"}):
        assert "is not yours" in (await sam.post("/api/messages", {"text": "Hello", **theirs})).error(403)


@pytest.mark.parametrize("fields", [{}, {"conversation": "a/b c?"}])
async def test_a_message_sent_again_gets_the_same_reply_and_adds_nothing(fleet, fields):
    first, again = [await fleet.operator.say(FOR_TECH, id="m", **fields) for _ in range(2)]
    await fleet.idle()

    assert again == first
    assert len(await fleet.operator.messages(first["conversation"])) == 2


async def test_a_trail_can_be_read_as_it_stood_at_an_event(fleet):
    await fleet.operator.ask(FOR_TECH)
    events = await fleet.operator.trail("H-1")

    reply = await fleet.operator.get("/api/trails/H-1", at=events[1]["id"])

    assert reply.expect(200)["events"] == events[:2]


async def pages(client, between=None, **query):
    found, cursor = [], ""
    while cursor is not None:
        page = (await client.get("/api/handoffs", cursor=cursor, **query)).expect(200)
        found.append([int(each["id"][2:]) for each in page["handoffs"]])
        cursor = page["next"]
        if between:
            await between()
    return found


async def test_pages_hold_each_match_once_newest_first(fleet):
    sam = await fleet.as_person("sam")
    for origin, to in [("support", "tech"), (None, "tech"), (None, "support")] * 3:
        await fleet.operator.open(to, origin=origin)
    await fleet.operator.do("cancel", "H-4")

    assert await pages(fleet.operator, limit=4) == [[9, 8, 7, 6], [5, 4, 3, 2], [1]]
    assert await pages(fleet.operator, limit=2, status="Ready") == [[9, 6], [3]]
    assert await pages(sam, limit=3) == [[9, 7, 6], [4, 3, 1]]
    assert await pages(sam, limit=1, department="Tech", status="open") == [[7], [1]]
    assert await pages(sam, status="done") == [[]]
    assert await pages(fleet.operator, lambda: sam.open("tech"), limit=5) == [[9, 8, 7, 6, 5], [4, 3, 2, 1]]


async def test_a_page_is_no_larger_than_the_limit(fleet, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_SIZE", 2)
    for _ in range(3):
        await fleet.operator.open("tech")

    assert await pages(fleet.operator, limit=10**30) == [[3, 2], [1]]
