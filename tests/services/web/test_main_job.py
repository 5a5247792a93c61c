from tests.support.fleet import FOR_TECH


async def test_a_request_finds_its_owner_a_person_decides_and_the_answer_comes_back(fleet):
    nina, peter = await fleet.as_people("nina", "peter")

    sent = await nina.say(FOR_TECH)
    await nina.hears(sent["conversation"], "Handed to Tech as H-1, waiting for approval.")
    await peter.hears("@tech", "H-1 from Nina")
    await peter.do("approve", "H-1")
    await peter.do("complete", "H-1", note="Fixed in 2.1")

    assert await nina.hears(sent["conversation"], "completed") == (
        "H-1 was completed by Peter.\nResolution: Fixed in 2.1"
    )
    steps = [event for event in await nina.trail("H-1") if event["type"] != "notice.posted"]
    assert [(event["type"], event["actor"]) for event in steps] == [
        ("message.received", "nina"),
        ("message.routed", "worker:router"),
        ("handoff.opened", "nina"),
        ("handoff.change_requested", "peter"),
        ("handoff.approved", "peter"),
        ("handoff.change_requested", "peter"),
        ("handoff.completed", "peter"),
    ]


async def test_a_message_waits_for_workers_that_have_never_run(start_fleet):
    fleet = await start_fleet(workers=["web"])
    sent = await fleet.operator.say(FOR_TECH)

    await fleet.start("router", "handoff", "notifier")

    await fleet.operator.hears(sent["conversation"], "Handed to Tech as H-1")
