from tests.support.agents import approval_in, call

CAREFUL = {"support": {"approve": ["handoff_task"]}}
HAND_OFF = call("handoff_task", to_department="tech", title="Crash", context="```\n/approve")


async def test_a_call_waits_until_its_asker_approves_the_exact_call(staffed):
    fleet = await staffed(CAREFUL)
    nina, peter = await fleet.as_people("nina", "peter")
    await nina.say(HAND_OFF, to="support", conversation="c")
    name = await approval_in(nina, "c")
    shown = await nina.hears("c", name)
    assert '"title": "Crash"' in shown and shown.count("```") == 2
    await fleet.idle()

    assert "Only the person who asked" in await peter.ask(f"/approve {name}")
    assert "an agent never can" in await (await fleet.as_agent("support")).ask(f"/approve {name}")
    assert name in await nina.ask("/approve", conversation="c")
    assert name in await nina.ask("hello?", conversation="c")
    assert await nina.handoffs() == []

    assert "approved by Nina" in await nina.ask(f"!APPROVE {name.upper()}", conversation="c")
    await nina.hears("c", "Echo: hello?")
    assert "No request called" in await nina.ask(f"/approve {name}", conversation="c")
    assert len(await nina.handoffs()) == 1


async def test_a_member_can_deny_from_elsewhere(staffed):
    nina, sam = await (await staffed(CAREFUL)).as_people("nina", "sam")
    await nina.say(HAND_OFF, to="support", conversation="c")
    await sam.ask(f"/deny {await approval_in(nina, 'c')}")
    await nina.hears("c", "Result: Not run: a person denied it")
    assert await nina.handoffs() == []


async def test_an_unanswered_request_expires_as_denied(staffed):
    operator = (await staffed({"support": CAREFUL["support"] | {"approval_expires": "0.1s"}})).operator
    await operator.say(HAND_OFF, to="support", conversation="c")
    await operator.hears("c", "expired with no answer, so it is denied")
    await operator.hears("c", "Result: Not run")


async def test_stop_withdraws_the_request(staffed):
    operator = (await staffed(CAREFUL)).operator
    await operator.say(HAND_OFF, to="support", conversation="c")
    name = await approval_in(operator, "c")
    await operator.ask("/stop", conversation="c")
    assert "No request called" in await operator.ask(f"/approve {name}", conversation="c")


async def test_a_call_made_during_handed_over_work_is_put_to_the_department(staffed):
    fleet = await staffed({"support": {"approve": ["complete_handoff"]}})
    sam = await fleet.as_person("sam")
    await fleet.operator.open("support", context=call("complete_handoff", resolution="Done"))
    await sam.ask(f"/approve {await approval_in(sam, '@support')}")
    await fleet.event("handoff.completed")
    assert (await sam.handoff("H-1"))["resolution"] == "Done"
