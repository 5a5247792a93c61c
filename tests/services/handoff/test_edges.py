# Belongs in tests/services/.
from tests.support.fleet import CHARTER, FOR_TECH


async def test_a_department_does_not_read_follow_ups_to_work_that_has_left_it(fleet):
    nina, peter = await fleet.as_people("nina", "peter")
    await nina.ask(FOR_TECH, conversation="c")
    await peter.do("reassign", "H-1", to="office")
    await fleet.idle()

    await nina.ask("Between us: I am on sick leave", conversation="c")

    assert "Between us" not in str((await peter.get("/api/trails/H-1")).body)


async def test_a_follow_up_addressed_to_the_new_owner_stays_with_its_handoff(fleet):
    nina = await fleet.as_person("nina")
    await nina.ask(FOR_TECH, conversation="c")
    await fleet.operator.do("reassign", "H-1", to="office")
    await fleet.idle()

    assert await nina.ask("Any news?", conversation="c", to="office") == "Added to H-1."


async def test_a_department_is_told_when_its_work_is_taken_from_it(fleet):
    sam, peter = await fleet.as_people("sam", "peter")
    await sam.open("tech", origin="support")
    await peter.do("approve", "H-1")
    await peter.do("claim", "H-1")

    await sam.do("reassign", "H-1", to="finance")
    await fleet.idle()

    assert "moved from Tech to Finance" in (await peter.told("@tech"))[-1]


async def test_a_chat_command_can_name_a_department_of_two_words(start_fleet):
    fleet = await start_fleet(CHARTER + "  Customer Care: {owns: greeting visitors}")
    await fleet.operator.open("tech")

    assert "to Customer Care" in await fleet.operator.ask('/reassign H-1 "Customer Care" Not ours')


async def test_a_loop_is_seen_after_another_handoff_of_the_same_ticket_has_ended(fleet):
    for origin in ("support", "finance"):
        await fleet.operator.open("tech", origin=origin, ticket_id="WEB-7")
    await fleet.operator.do("cancel", "H-2")

    assert (await fleet.operator.open("support", origin="tech", ticket_id="WEB-7"))["hold"] == "loop"
