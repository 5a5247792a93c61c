"""Whose words reach an agent that works on a handoff, and with whose rights."""

from tests.services.conversation.test_handoffs import BOTH, READY, TASK, becomes
from tests.standins.model import Calls
from tests.support.agents import call, obedient, result_of, staffed_charter

DONE = Calls(("complete_handoff", {"resolution": "Fixed."}))


def asks_once(request):
    if "has been handed" not in request.messages[0][1]:
        return obedient(request)
    if request.last_role == "tool":
        return "Waiting."
    return DONE if "Safari" in request.last else Calls(("ask_requester", {"question": "Which browser?"}))


async def test_moving_work_does_not_lend_the_requesters_rights_to_whoever_wrote_on_it(staffed, model):
    fleet = await staffed({"tech": {"allow": ["peter"]}}, departments=READY)
    marta, olga = await fleet.as_people("marta", "olga")
    for name, comment, note in (("H-1", "Do this", None), ("H-2", None, "Do this")):
        await marta.open("finance")
        if comment:
            await olga.do("comment", name, note=comment)
        assert (await olga.do("reassign", name, to="tech", note=note))["status"] == "blocked"
        await olga.post(f"/api/handoffs/{name}/cancel")
    await marta.do("cancel", "H-1")
    assert (await marta.do("reopen", "H-1"))["status"] == "blocked"
    assert not model.requests


async def test_the_agent_reads_the_notes_of_approve_and_reopen(staffed, model):
    model.script = lambda _: DONE
    nina, peter = await (await staffed({"tech": {}})).as_people("nina", "peter")
    await nina.open("tech")
    await peter.do("approve", "H-1", note="Only on staging")
    await becomes(nina, "H-1", "done")
    await nina.do("reopen", "H-1", note="Still broken")
    await peter.do("approve", "H-1")
    await becomes(nina, "H-1", "done")
    assert "Only on staging" in model.requests[0].last and "Still broken" in model.requests[1].last


async def test_two_questions_in_one_conversation_are_answered_in_turn(staffed, model):
    model.script = asks_once
    fleet = await staffed(BOTH, departments=READY)
    both = f"{call('handoff_task', **TASK)}\n{call('handoff_task', **TASK | {'title': 'Other'})}"
    for text in (both, "Safari", "Safari"):
        await fleet.operator.say(text, to="support", conversation="c")
        await fleet.idle()
    assert [each["status"] for each in await fleet.operator.handoffs()] == ["done", "done"]


async def test_an_answer_given_through_the_owners_agent_wakes_its_work(staffed, model):
    model.script = asks_once
    nina = await (await staffed(BOTH, departments=READY)).as_person("nina")
    await result_of(nina, "handoff_task", conversation="c", **TASK)
    await nina.hears("c", "Which browser?")
    await result_of(nina, "comment_handoff", to="tech", handoff_id="H-1", comment="Safari")
    await becomes(nina, "H-1", "done")


async def test_a_part_that_returns_after_its_parent_ended_is_closed(staffed, model):
    part = Calls(("handoff_task", TASK | {"to_department": "office"}))
    model.script = lambda request: DONE if request.last_role == "tool" else part
    operator = (await staffed({"tech": {}}, departments=READY)).operator
    await operator.open("tech")
    await becomes(operator, "H-1", "done")
    await operator.do("approve", "H-2")
    await operator.do("complete", "H-2")
    await becomes(operator, "H-2", "done")


async def test_a_delegate_cannot_hand_the_work_round_in_a_loop(staffed, model):
    def script(request):
        if request.model == "tech":
            return "@support hand this to tech"
        return "I cannot." if request.last_role == "tool" else Calls(("handoff_task", TASK))

    model.script = script
    fleet = await staffed(BOTH, departments=READY)
    await fleet.operator.open("tech")
    await fleet.idle()
    assert [each["status"] for each in await fleet.operator.handoffs()] == ["blocked"]


async def test_a_message_for_someone_else_is_no_answer(staffed, model):
    model.script = asks_once
    nina = await (await staffed(BOTH | {"finance": {}}, departments=READY)).as_person("nina")
    await result_of(nina, "handoff_task", conversation="c", **TASK)
    await nina.hears("c", "Which browser?")
    await nina.say("@finance my salary is late", conversation="c")
    await nina.hears("c", "Finance's agent answers")
    assert "salary" not in str(await nina.handoff("H-1"))


async def test_a_requester_with_no_conversation_is_asked_on_their_direct_line(staffed, model):
    model.script = asks_once
    fleet = await staffed({"tech": {}}, departments=READY)
    nina = await fleet.as_person("nina")
    await nina.open("tech")
    await fleet.idle()
    await nina.hears("fleet", "Which browser?")
    await nina.say("Safari", conversation="fleet")
    await becomes(nina, "H-1", "done")


async def test_the_work_of_an_agent_that_is_retired_goes_to_a_person(staffed, model):
    fleet = await staffed(BOTH, departments=READY)
    await fleet.stop("agent")
    await fleet.operator.open("tech")
    await fleet.event("model.requested")
    await fleet.apply(staffed_charter(model, BOTH | {"tech": {"enabled": False}}))
    await becomes(fleet.operator, "H-1", "blocked")
