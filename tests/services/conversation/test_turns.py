import asyncio
import json

from tests.standins.model import Calls, CutOff, Empty, Overflow, Refusal
from tests.support.agents import Gate, call, obedient, reply_to, said, staffed_charter
from tests.support.fleet import FOR_TECH, UNCLEAR
from tests.support.waiting import until


async def test_a_plain_turn_is_one_model_call_that_knows_the_charter(staffed, model, tmp_path):
    (tmp_path / "profiles/support").mkdir(parents=True)
    (tmp_path / "profiles/support/SOUL.md").write_bytes(b"\xef\xbb\xbfBe kind.\r\n")
    nina = await (await staffed()).as_person("nina")

    sent = await nina.say(FOR_TECH, to="support")

    assert await reply_to(nina, sent) == f"Echo: {FOR_TECH}"
    (request,) = model.requests
    assert request.system.startswith("Be kind.\n\n")
    assert "Intake rules: Say how to reproduce it." in request.system
    assert "Nina" in request.last and "belongs to 'tech'" in request.last
    assert {"handoff_task", "complete_handoff", "remember"} <= set(request.tools)
    lines = await nina.messages(sent["conversation"])
    assert [(line["role"], line["author"]) for line in lines] == [("person", "nina"), ("agent", "support")]


async def test_an_edited_soul_holds_from_the_next_turn(staffed, model, tmp_path):
    fleet = await staffed()
    await fleet.operator.ask("one", to="support")
    (tmp_path / "profiles/support").mkdir(parents=True)
    (tmp_path / "profiles/support/soul.md").write_text("Speak like a pirate.")
    await fleet.operator.ask("two", to="support")
    assert ["pirate" in request.system for request in model.requests] == [False, True]


async def test_the_front_desk_gives_a_request_to_its_owners_agent_and_it_stays_there(staffed, model):
    nina = await (await staffed({"support": {}, "tech": {}})).as_person("nina")
    assert await nina.ask(FOR_TECH, conversation="c") == f"Echo: {FOR_TECH}"
    await nina.ask("A customer forgot their password", conversation="c")
    assert "not sure" in await nina.ask(UNCLEAR, conversation="d")
    assert await nina.ask("support", conversation="d") == f"Echo: {UNCLEAR}"
    assert [request.model for request in model.requests] == ["tech", "tech", "support"]


async def test_in_a_dm_to_the_front_desk_a_sure_owner_takes_over(staffed, model):
    nina = await (await staffed({"support": {}, "tech": {}})).as_person("nina")
    for text in (FOR_TECH, "thanks", "A customer forgot their password"):
        await nina.ask(text, conversation="dm", unthreaded=True)
    assert [request.model for request in model.requests] == ["tech", "tech", "support"]


async def test_nothing_crosses_between_conversations_or_people(staffed, model):
    nina, sam = await (await staffed()).as_people("nina", "sam")
    await nina.ask("my secret", to="support", conversation="c")
    await sam.ask("hello", to="support", conversation="c")
    await nina.ask("hello", to="support", conversation="d")
    assert [len(request.messages) for request in model.requests] == [1, 1, 1]


async def test_messages_to_a_busy_agent_are_answered_in_order(staffed, model):
    model.script = gate = Gate()
    operator = (await staffed()).operator
    texts = ["slow", *(f"message {number}" for number in range(20))]
    for text in texts:
        await operator.say(text, to="support", conversation="c")
    status = await operator.ask("/status", conversation="c")
    assert "waiting for its model" in status and "20 more" in status
    assert await operator.ask("elsewhere", to="support") == "Echo: elsewhere"

    gate.opened.set()

    await operator.hears("c", "message 19")
    assert await operator.told("c") == [status, *(f"Echo: {text}" for text in texts)]


async def test_stop_hangs_up_on_the_model_and_the_next_message_stands_alone(staffed, model):
    model.script = Gate()
    operator = (await staffed()).operator
    await operator.say("slow", to="support", conversation="c")
    await until(lambda: model.requests)

    assert await operator.ask("!stop", conversation="c") == "Stopped."

    await until(lambda: model.requests[0].cancelled)
    assert await operator.ask("next", conversation="c") == "Echo: next"
    assert await operator.ask("/stop", conversation="c") == "Nothing is under way here."


async def test_a_new_message_interrupts_where_the_profile_says_so(staffed, model):
    model.script = Gate()
    operator = (await staffed({"support": {"busy": "interrupt"}})).operator
    await operator.say("slow", to="support", conversation="c")
    await until(lambda: model.requests)
    assert await operator.ask("this instead", conversation="c") == "Echo: this instead"
    assert "slow" in model.requests[1].messages[0][1]
    await until(lambda: model.requests[0].cancelled)


async def test_chats_can_be_opened_listed_and_resumed(staffed, model):
    operator = (await staffed()).operator
    await operator.ask("about apples", to="support", conversation="c")
    assert "number 2" in await operator.ask("/new", conversation="c")
    await operator.ask("about pears", conversation="c")
    listed = await operator.ask("/chats", conversation="c")
    assert listed.splitlines()[1:] == ["1. about apples (main)", "2. about pears (current)"]
    await operator.ask("/resume main", conversation="c")
    await operator.ask("more", conversation="c")
    assert [("apples" in str(each.messages), "pears" in str(each.messages)) for each in model.requests] == [
        (True, False),
        (False, True),
        (True, False),
    ]


def summarising(request):
    return "THE SUMMARY" if "Sum up" in request.last else obedient(request)


async def test_reset_keeps_a_summary_in_place_of_the_history(staffed, model):
    model.script = summarising
    operator = (await staffed()).operator
    assert "nothing to compact" in await operator.ask("/reset", to="support", conversation="c")
    await operator.ask("about apples", to="support", conversation="c")
    assert "Compacted" in await operator.ask("/reset", conversation="c")
    await operator.ask("next", conversation="c")
    assert "apples" in model.requests[1].last
    assert "THE SUMMARY" in str(model.requests[2].messages) and "apples" not in str(
        model.requests[2].messages
    )


async def test_a_full_context_is_compacted_without_parting_a_call_from_its_result(staffed, model):
    model.script, model.usage = summarising, (900, 10, 0)
    operator = (await staffed({"support": {"context_tokens": 1000}})).operator
    for number in range(3):
        reply = await operator.ask(
            call("get_handoff", handoff_id=f"H-{number}"), to="support", conversation="c"
        )
        assert f"no handoff H-{number}" in reply
    assert not model.refused
    assert [role for role, _ in model.requests[-1].messages] == ["user", "assistant", "tool"]


async def test_an_overflow_is_compacted_once_and_then_reported(staffed, model):
    def script(request):
        return Overflow() if len(request.messages) > 3 or "huge" in request.last else summarising(request)

    model.script = script
    operator = (await staffed()).operator
    for text in ("one", "two", "three"):
        assert await operator.ask(text, to="support", conversation="c") == f"Echo: {text}"
    assert "too long" in await operator.ask("huge", conversation="c")


async def test_empty_refused_and_cut_off_replies_each_get_their_handling(staffed, model):
    answers = {"empty": Empty(), "refuse": Refusal(), "long": CutOff("Half a sen")}
    model.script = lambda request: answers.get(said(request), "Here it is.")
    operator = (await staffed()).operator
    assert await operator.ask("empty", to="support") == "Here it is."
    assert "declined" in await operator.ask("refuse", to="support")
    assert await operator.ask("long", to="support", conversation="c") == "Half a sen"
    await operator.hears("c", "cut off")
    model.script = lambda _: Empty()
    assert "empty reply, twice" in await operator.ask("again", to="support")


async def test_each_limit_is_named_when_it_is_hit(staffed, model):
    model.script = lambda request: Calls(("get_handoff", {"handoff_id": f"H-{len(model.requests)}"}))
    model.usage = (100, 0, 0)
    profiles = {"support": {"max_steps": 3}, "tech": {}, "finance": {"daily_tokens": 150}}
    operator = (await staffed(profiles, trail_budget=5)).operator
    assert "3 steps in a turn" in await operator.ask("go", to="support")
    assert "5 model calls" in await operator.ask("go", to="tech")
    assert "150 tokens" in await operator.ask("go", to="finance")
    assert [request.model for request in model.requests] == ["support"] * 3 + ["tech"] * 5 + ["finance"] * 2


async def test_someone_who_may_not_use_an_agent_never_reaches_its_model(staffed, model):
    fleet = await staffed({"support": {"allow": ["sam"]}, "researcher": {"allow": ["sam"]}})
    nina, sam = await fleet.as_people("nina", "sam")
    assert "may not use its agent" in await nina.ask(UNCLEAR, to="support")
    assert "may not use" in await nina.ask("hello", to="researcher")
    assert not model.requests
    assert await sam.ask("hello", to="researcher") == "Echo: hello"


async def test_a_waiting_message_runs_with_the_rights_of_that_moment(staffed, model):
    model.script = gate = Gate()
    fleet = await staffed()
    nina = await fleet.as_person("nina")
    await nina.say("slow", to="support", conversation="c")
    await nina.say("second", to="support", conversation="c")
    await fleet.event("turn.queued")
    await fleet.apply(staffed_charter(model, {"support": {"allow": ["sam"]}}))
    gate.opened.set()
    await nina.hears("c", "Nina may not use")
    assert len(model.requests) == 1


async def test_a_claimed_escalation_that_did_not_happen_is_corrected(staffed, model):
    model.script = lambda _: "I've escalated this to Tech."
    operator = (await staffed()).operator
    await operator.say("help", to="support", conversation="c")
    await operator.hears("c", "has opened no handoff")


async def test_a_watched_reply_streams_with_no_event_for_each_word(staffed, model):
    model.script = lambda _: "one two three four five six"
    model.flowing.clear()
    fleet = await staffed()
    nina, sam = await fleet.as_people("nina", "sam")
    assert (await sam.get("/api/live/nina~c")).status == 404
    async with fleet.http.get("/api/live/c", headers={"Authorization": f"Bearer {nina.token}"}) as stream:
        await nina.say("hello", to="support", conversation="c", live=True)
        draft = ""
        async with asyncio.timeout(10):
            async for line in stream.content:
                update = json.loads(line[5:]) if line.startswith(b"data:") else {}
                draft += update["text"] if update.get("kind") == "draft" else ""
                if draft == "one two three four five six":
                    model.flowing.set()
                if update.get("role") == "agent":
                    break
    assert update["text"] == draft
    assert len(await fleet.events("model.answered", "agent.replied")) == 2
