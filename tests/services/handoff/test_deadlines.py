from tests.support.fleet import CHARTER


def with_sla(sla, escalates_to=""):
    return CHARTER.replace("[peter]", f"[peter]\n    sla: {sla}\n    escalates_to: [{escalates_to}]")


async def test_overdue_work_reminds_its_owner_and_then_escalates(start_fleet):
    fleet = await start_fleet(with_sla("0.1s", "finance"))
    await fleet.start("handoff")
    nina, peter, olga = await fleet.as_people("nina", "peter", "olga")

    await nina.open("tech", conversation="mine")

    await nina.hears("mine", "H-1 was overdue with Tech, so it went to Finance, waiting for approval.")
    await olga.hears("@finance", "H-1 from Nina, waiting for approval")
    await fleet.idle()
    assert [text.partition("\n")[0] for text in await peter.told("@tech")] == [
        "H-1 from Nina, waiting for approval: A request",
        "H-1 is overdue with Tech.",
        "H-1 was overdue with Tech, so it went to Finance, waiting for approval.",
    ]
    handoff = await olga.handoff("H-1")
    assert (handoff["to"], handoff["deadline"]) == ("finance", None)


async def test_work_never_escalates_to_a_department_that_has_had_it(start_fleet):
    fleet = await start_fleet(with_sla("0.05s", "support, office"))

    await fleet.operator.open("tech", origin="support")

    assert (await fleet.event("handoff.escalated")).data.to == "office"


async def test_with_nowhere_to_escalate_it_stays_and_everyone_is_told(start_fleet):
    fleet = await start_fleet(with_sla("0.05s"))

    await fleet.operator.open("tech", origin="support", conversation="mine")

    for conversation in ("mine", "@tech", "@support"):
        await fleet.operator.hears(conversation, "has no department left to escalate to")
    handoff = await fleet.operator.handoff("H-1")
    assert (handoff["to"], handoff["status"], handoff["deadline"]) == ("tech", "blocked", None)


async def test_a_deadline_runs_until_the_work_is_completed(start_fleet):
    fleet = await start_fleet(with_sla("4h", "finance"))
    deadline = (await fleet.operator.open("tech", origin="support"))["deadline"]

    later = [(await fleet.operator.do(verb, "H-1"))["deadline"] for verb in ("approve", "claim", "complete")]

    assert deadline
    assert later == [deadline, deadline, None]
    assert await fleet.bus.redis.zcard(fleet.bus.keys.timers) == 0
