import asyncio
import random

import pytest

from schemas import limits
from tests.standins.model import Calls, Empty
from tests.support.agents import Gate
from tests.support.waiting import until

AGENTS = {"support": {}, "researcher": {}, "tech": {}, "finance": {}}


async def test_a_persons_mention_sends_only_that_request_and_names_who_answers(staffed, model):
    model.script = lambda request: f"Words of {request.model}."
    fleet = await staffed(AGENTS)
    await fleet.operator.ask("a private matter", to="support", conversation="c")
    assert (
        await fleet.operator.ask("@researcher find X", conversation="c")
        == "Researcher's agent answers: Words of researcher."
    )
    await fleet.operator.ask("and you?", conversation="c")
    assert [request.model for request in model.requests] == ["support", "researcher", "support"]
    assert "private" not in str(model.requests[1].body)
    assert "Words of researcher." in str(model.requests[2].messages)


async def test_an_agents_delegates_run_together_and_their_answers_come_back_to_it(staffed, model):
    together = asyncio.Barrier(3)

    async def script(request):
        if request.model != "support":
            await together.wait()
            return f"Words of {request.model}."
        return (
            "As @tech says, all is well."
            if "Words of" in request.last
            else "@researcher @tech @finance, any news?"
        )

    model.script = script
    fleet = await staffed(AGENTS)
    await fleet.operator.say("a private matter", to="support", conversation="c")
    await fleet.operator.hears("c", "all is well")
    await fleet.idle()
    assert len(model.requests) == 5 and model.requests[-1].last.count("Words of") == 3
    assert all("any news?" in each.last and "private" not in str(each.body) for each in model.requests[1:4])


async def test_stopping_the_turn_stops_its_delegates(staffed, model):
    model.script = Gate(lambda _: "@tech slow")
    fleet = await staffed(AGENTS)
    await fleet.operator.say("@researcher go", to="support", conversation="c")
    await until(lambda: len(model.requests) == 2)
    await fleet.operator.ask("/stop", conversation="c")
    await until(lambda: model.requests[1].cancelled)
    await fleet.idle()
    assert [event.data.ending for event in await fleet.events("turn.ended")] == ["stopped"] * 3


async def test_a_silent_delegate_is_given_up(staffed, model, monkeypatch):
    monkeypatch.setattr(limits, "SILENCE_MS", 200)
    model.script = Gate()
    fleet = await staffed(AGENTS)
    assert "did not answer in time" in await fleet.operator.ask("@researcher slow", to="support")
    await fleet.idle()


async def test_an_agent_that_the_person_may_not_use_is_out_of_reach_on_every_path(staffed, model):
    model.script = lambda request: "Oh well." if "gave no answer" in request.last else "@researcher tell me"
    nina = await (await staffed(AGENTS | {"researcher": {"allow": ["sam"]}})).as_person("nina")
    assert "may not use" in await nina.ask("@researcher hello", to="support")
    await nina.say("hello", to="support", conversation="c")
    await nina.hears("c", "Oh well.")
    assert {request.model for request in model.requests} == {"support"}


@pytest.mark.parametrize("seed", range(6))
async def test_no_behaviour_of_the_models_passes_the_caps_or_goes_on_for_ever(staffed, model, seed):
    chance, departments = random.Random(seed), ["support", "tech", "finance", "office"]

    def script(_):
        task = {"to_department": chance.choice(departments), "title": str(chance.random()), "context": "x"}
        mentions = " ".join(f"@{name}" for name in chance.sample([*departments, "researcher"], 3))
        moves = [
            Calls(("handoff_task", task)),
            Calls(("handoff_task", task), ("handoff_task", task | {"to_department": "tech"})),
            Calls(("complete_handoff", {"resolution": mentions})),
            Calls(("comment_handoff", {"handoff_id": f"H-{chance.randint(1, 3)}", "comment": "More"})),
            *[mentions] * 3,
            "PASS",
            Empty(),
        ]
        return chance.choice(moves)

    model.script = script
    ready = {name: {"initial_status": "ready"} for name in departments}
    fleet = await staffed(AGENTS | {"office": {}}, departments=ready, trail_budget=40)
    sent = await fleet.operator.say("Go", to="support,tech,finance,office" if seed % 2 else "support")

    await fleet.idle()

    assert len(model.requests) <= 40 and not model.refused
    assert {event.trail for event in await fleet.events("model.answered")} == {sent["trail"]}
    assert len(await fleet.events("turn.started")) == len(await fleet.events("turn.ended"))
    floors = await fleet.events("discussion.floor_given")
    assert all(event.data.round <= 3 for event in floors)
    assert sum(bool(event.data.said_in) for event in await fleet.events("discussion.member_heard")) <= 10
    handoffs = await fleet.operator.handoffs(limit=500)
    waited_for = {each["parent"] for each in handoffs if each["status"] in ("blocked", "running")}
    assert all(each["id"] in waited_for for each in handoffs if each["status"] == "running")
