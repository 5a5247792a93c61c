from tests.standins.model import Calls, WrongKey
from tests.support.agents import Gate, bug_story, call, obedient, reply_to, result_of
from tests.support.fleet import FOR_TECH
from tests.support.waiting import until

BOTH = {"support": {}, "tech": {}}
READY = {"tech": {"initial_status": "ready"}}
TASK = {"to_department": "tech", "title": "Crash", "context": "Click Export."}


async def becomes(client, handoff, status):
    async def reached():
        reply = await client.get(f"/api/handoffs/{handoff}")
        return reply.status == 200 and reply.body["status"] == status and reply.body

    return await until(reached)


async def test_support_hands_a_bug_to_tech_and_tells_the_customer_when_it_is_fixed(staffed, model):
    model.script = bug_story
    fleet = await staffed(BOTH)
    nina, peter = await fleet.as_people("nina", "peter")

    sent = await nina.say("The export crashes. My password is hunter2.", to="support", conversation="c")
    await nina.hears("c", "Handed to Tech as H-1, waiting for approval")
    await fleet.idle()
    assert {request.model for request in model.requests} == {"support"}
    await peter.do("approve", "H-1")

    await nina.hears("c", "Good news")
    handoff = await becomes(nina, "H-1", "done")
    assert (handoff["from"], handoff["resolution"], handoff["trail"]) == (
        "support",
        "Fixed in 4.2.",
        sent["trail"],
    )
    (work,) = [request for request in model.requests if request.model == "tech"]
    assert "Click Export." in work.last and "Say how to reproduce it." in work.last
    assert "hunter2" not in str(work.body) + str(await peter.trail("H-1"))
    steps = [(event["type"], event["actor"]) for event in await fleet.operator.trail(sent["trail"])]
    assert [step for step in steps if step[0].startswith("handoff.") and "requested" not in step[0]] == [
        ("handoff.opened", "agent:support"),
        ("handoff.approved", "peter"),
        ("handoff.claimed", "agent:tech"),
        ("handoff.completed", "agent:tech"),
        ("handoff.closed", "agent:support"),
    ]


async def test_the_owners_work_is_private_to_it_and_done_with_its_approvers_rights(staffed, model):
    model.script = bug_story
    fleet = await staffed({"support": {}, "tech": {"allow": ["peter"]}}, departments=READY)
    nina, peter = await fleet.as_people("nina", "peter")
    await nina.say("crash", to="support", conversation="c")
    assert (await becomes(nina, "H-1", "blocked"))["hold"] == "not_allowed"
    await peter.do("approve", "H-1")
    await becomes(nina, "H-1", "done")
    work = [
        event
        for event in await nina.trail("H-1")
        if event["actor"] == "agent:tech" and "model" in event["type"]
    ]
    assert work and all(event["private"] and event["person"] == "peter" for event in work)


async def test_the_same_call_twice_in_a_turn_opens_one_handoff(staffed, model):
    answers = iter(
        [Calls(("handoff_task", TASK), ("handoff_task", TASK)), Calls(("handoff_task", TASK)), "Done."]
    )
    model.script = lambda _: next(answers)
    operator = (await staffed()).operator
    await reply_to(operator, await operator.say("go", to="support"))
    assert len(await operator.handoffs()) == 1
    assert "same call already" in model.requests[-1].last and "H-1" in model.requests[-1].last


async def test_mistakes_go_back_to_the_model(staffed):
    operator = (await staffed()).operator
    assert "Did you mean 'tech'" in await result_of(
        operator, "handoff_task", **TASK | {"to_department": "teck"}
    )
    assert "to itself" in await result_of(operator, "handoff_task", **TASK | {"to_department": "support"})
    assert "title: Field required" in await result_of(operator, "handoff_task", to_department="tech")
    assert "no tool called 'shell'" in await result_of(operator, "shell", command="ls")
    assert "not valid JSON" in await operator.ask("call handoff_task {oops", to="support")
    assert "No work has been handed" in await result_of(operator, "complete_handoff", resolution="x")
    assert await operator.handoffs() == []


async def test_an_agent_shows_a_person_only_what_they_may_see(staffed):
    nina, sam, peter = await (await staffed()).as_people("nina", "sam", "peter")
    await sam.open("tech", "A private matter", origin="support")
    await peter.do("approve", "H-1")
    await peter.do("complete", "H-1", note="Done")
    for tool, more in (("get_handoff", {}), ("close_handoff", {}), ("comment_handoff", {"comment": "x"})):
        assert "no handoff H-1 that this person may see" in await result_of(
            nina, tool, handoff_id="H-1", **more
        )
    assert "A private matter" in await result_of(sam, "get_handoff", handoff_id="h1")
    assert "H-1 is done" in await result_of(sam, "close_handoff", handoff_id="H-1")


async def test_an_agent_asks_the_requester_and_carries_on_with_the_answer(staffed, model):
    def script(request):
        if "Firefox" in request.last:
            return Calls(("complete_handoff", {"resolution": "Fixed for Firefox."}))
        return (
            "Waiting."
            if request.last_role == "tool"
            else Calls(("ask_requester", {"question": "Which browser?"}))
        )

    model.script = lambda request: script(request) if request.model == "tech" else obedient(request)
    fleet = await staffed(BOTH, departments=READY)
    nina = await fleet.as_person("nina")
    await nina.say(call("handoff_task", **TASK), to="support", conversation="c")
    await nina.hears("c", "Which browser?")
    await fleet.idle()
    assert (await nina.handoff("H-1"))["status"] == "running"
    assert sum(request.model == "tech" for request in model.requests) == 2

    await nina.say("Firefox", conversation="c")

    assert (await becomes(nina, "H-1", "done"))["resolution"] == "Fixed for Firefox."


async def test_work_that_an_agent_abandons_goes_to_a_person(staffed, model):
    model.script = lambda _: "Hmm."
    peter = await (await staffed({"tech": {}}, departments=READY)).as_person("peter")
    await peter.open("tech")
    assert (await becomes(peter, "H-1", "blocked"))["hold"] == "agent_gave_up"
    await peter.hears("@tech", "its agent did not finish")
    assert (await peter.do("complete", "H-1", note="By hand"))["status"] == "done"


async def test_work_that_an_agent_fails_can_be_given_to_it_again(staffed, model):
    model.script = lambda _: WrongKey()
    fleet = await staffed({"tech": {}}, departments=READY)
    fleet.expected_dead_letters = 1
    await fleet.operator.open("tech")
    await becomes(fleet.operator, "H-1", "blocked")
    model.script = bug_story
    await fleet.operator.do("approve", "H-1")
    await becomes(fleet.operator, "H-1", "done")


async def test_an_agent_stops_working_on_what_is_cancelled(staffed, model):
    model.script = Gate()
    fleet = await staffed({"tech": {}}, departments=READY)
    await fleet.operator.open("tech", "slow")
    await until(lambda: model.requests)
    await fleet.operator.do("comment", "H-1", note="Any news?")
    await fleet.operator.do("cancel", "H-1")
    await until(lambda: model.requests[0].cancelled)
    await fleet.idle()
    assert len(model.requests) == 1
    assert (await fleet.operator.handoff("H-1"))["status"] == "cancelled"


async def test_work_that_is_passed_on_waits_for_its_part_and_then_finishes(staffed, model):
    def script(request):
        if "Refunded" in request.last:
            return Calls(("complete_handoff", {"resolution": "Fixed and refunded."}))
        return (
            "Waiting."
            if request.last_role == "tool"
            else Calls(("handoff_task", TASK | {"to_department": "finance"}))
        )

    model.script = script
    fleet = await staffed({"tech": {}}, departments=READY)
    await fleet.operator.open("tech")
    assert (await becomes(fleet.operator, "H-2", "blocked"))["parent"] == "H-1"
    await fleet.idle()
    assert (await fleet.operator.handoff("H-1"))["status"] == "running"
    await fleet.operator.do("approve", "H-2")
    await fleet.operator.do("complete", "H-2", note="Refunded")
    assert (await becomes(fleet.operator, "H-1", "done"))["resolution"] == "Fixed and refunded."


async def test_two_agents_that_hand_work_back_and_forth_stop_for_a_person(staffed, model):
    def script(request):
        other = "support" if request.model == "tech" else "tech"
        return (
            "Waiting."
            if request.last_role == "tool"
            else Calls(("handoff_task", TASK | {"to_department": other}))
        )

    model.script = script
    fleet = await staffed(BOTH, departments=READY)
    await fleet.operator.say(FOR_TECH, to="support")
    assert (await becomes(fleet.operator, "H-2", "blocked"))["hold"] == "loop"
    await fleet.idle()
    assert len(await fleet.operator.handoffs()) == 2


async def test_a_rejection_wakes_no_agent_but_it_knows_of_it_next_time(staffed, model):
    fleet = await staffed()
    await result_of(fleet.operator, "handoff_task", conversation="c", **TASK)
    await fleet.operator.do("reject", "H-1", note="Works as designed")
    await fleet.operator.hears("c", "Works as designed")
    await fleet.idle()
    assert len(model.requests) == 2
    await fleet.operator.ask("So?", conversation="c")
    assert "Works as designed" in str(model.requests[-1].messages)
