from bus import dead_letters
from tests.standins.model import Model, Overloaded, RateLimited, WrongKey
from tests.support.agents import call, obedient, result_of, staffed_charter
from tests.support.waiting import until


async def test_a_missing_key_is_named_to_the_operator_and_the_message_can_be_retried(staffed, model):
    model.key = "the-key"
    fleet = await staffed({"support": {"api_key_env": "SUPPORT_KEY"}})
    nina = await fleet.as_person("nina")
    told = await nina.ask("hello", to="support", conversation="c")
    assert "unavailable" in told and "SUPPORT_KEY" not in told
    ((name, letter),) = (await fleet.dead_letters()).items()
    assert "Set SUPPORT_KEY" in letter.reason

    await fleet.stop("agent")
    fleet.environment["SUPPORT_KEY"] = "the-key"
    await fleet.start("agent")
    await dead_letters.settle(fleet.bus, name, "operator", retry=True)

    await nina.hears("c", "Echo: hello")
    assert "no failed turn" in await nina.ask("/retry", conversation="c")
    assert [len(request.messages) for request in model.requests] == [1]


async def test_a_retried_turn_goes_on_where_it_failed(staffed, model):
    model.script = lambda request: WrongKey() if request.last_role == "tool" else obedient(request)
    fleet = await staffed()
    fleet.expected_dead_letters = 1
    await fleet.operator.say(
        call("handoff_task", to_department="tech", title="x", context="y"), to="support", conversation="c"
    )
    await fleet.operator.hears("c", "unavailable")
    model.script = obedient
    await fleet.operator.say("/retry", conversation="c")
    await fleet.operator.hears("c", "Result: Handed to Tech as H-1")
    assert len(await fleet.operator.handoffs()) == 1


async def test_a_busy_provider_is_tried_again(staffed, model):
    answers = iter([RateLimited(0), Overloaded(), "At last."])
    model.script = lambda _: next(answers)
    assert await (await staffed()).operator.ask("hello", to="support") == "At last."


async def test_the_fallback_answers_with_its_own_key(staffed, model):
    model.script = lambda _: Overloaded()
    async with Model(lambda _: "From the fallback.", key="second") as second:
        profile = {
            "api_key_env": "FIRST",
            "fallback": {"model": "b", "base_url": second.url, "api_key_env": "SECOND"},
        }
        fleet = await staffed({"support": profile}, environment={"FIRST": "first", "SECOND": "second"})
        assert await fleet.operator.ask("hello", to="support") == "From the fallback."


async def test_one_conversation_moves_between_providers_formats(staffed, model):
    fleet = await staffed()
    for number, api in enumerate(["openai", "anthropic", "google", "openai"]):
        await fleet.apply(staffed_charter(model, {"support": {"api": api, "base_url": model.url_for(api)}}))
        assert "Remembered" in await result_of(
            fleet.operator, "remember", conversation="c", text=f"Fact {number}"
        )
        assert model.requests[-1].api == api and len(model.requests[-1].messages) == 4 * number + 3
    assert not model.refused


async def test_skills_are_listed_and_loaded_when_needed(staffed, model, tmp_path):
    skills = tmp_path / "profiles/support/skills"
    for name, content in {
        "refunds": b"---\r\nname: refunds\r\ndescription: How to refund\r\n---\r\nAsk for the invoice.",
        "broken": "Unreadable".encode("utf-16"),
    }.items():
        (skills / name).mkdir(parents=True)
        (skills / name / "SKILL.md").write_bytes(content)
    operator = (await staffed()).operator
    assert await result_of(operator, "load_skill", name="Refunds") == "Ask for the invoice."
    assert (
        "- refunds: How to refund" in model.requests[0].system and "invoice." not in model.requests[0].system
    )
    assert "no such skill" in await result_of(operator, "load_skill", name="../../../fleet.yaml")


async def test_a_message_waits_for_an_agent_worker(staffed):
    fleet = await staffed()
    await fleet.stop("agent")
    await fleet.operator.say("hello", to="support", conversation="c")
    await until(lambda: fleet.events("model.requested"))
    await fleet.start("agent", "agent")
    await fleet.operator.hears("c", "Echo: hello")
