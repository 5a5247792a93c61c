import asyncio

import pytest

from tests.support.fleet import CHARTER, FOR_FINANCE, FOR_TECH, UNCLEAR
from tests.support.waiting import until


async def offered(fleet, nina):
    await nina.ask(UNCLEAR, conversation="c")
    return [each.department for each in (await fleet.event("question.asked")).data.candidates]


async def test_a_clear_request_goes_to_its_owner_and_the_trail_says_why(nina):
    assert await nina.ask(FOR_FINANCE) == "Handed to Finance as H-1, waiting for approval."

    handoff = await nina.handoff("H-1")
    assert (handoff["from"], handoff["title"], handoff["context"]) == (None, FOR_FINANCE, FOR_FINANCE)
    (why,) = [event["data"] for event in await nina.trail("H-1") if event["type"] == "message.routed"]
    assert (why["how"], why["candidates"][0]["phrase"]) == ("sure", "reimbursing travel expenses")


async def test_an_unclear_request_gets_three_choices_and_no_handoff(fleet, nina):
    question = await nina.ask(UNCLEAR)
    await fleet.idle()

    assert [line[:2] for line in question.splitlines()[1:]] == ["1.", "2.", "3."]
    assert await fleet.operator.handoffs() == []


@pytest.mark.parametrize(
    "answer",
    [
        "2",
        " #2. ",
        "\N{FULLWIDTH DIGIT TWO}",
        "{name}",
        "{NAME}!",
        "2. {name}",
        "2) {name}",
        "2 {name}",
        "{line}",
    ],
)
async def test_the_person_picks_by_number_or_name(fleet, nina, answer):
    name = (await offered(fleet, nina))[1]
    line = (await nina.told("c"))[0].splitlines()[2]

    await nina.ask(answer.format(name=name, NAME=name.upper(), line=line), conversation="c")

    handoff = await nina.handoff("H-1")
    assert (handoff["to"], handoff["title"], handoff["context"]) == (name, UNCLEAR, UNCLEAR)
    assert [event["type"] for event in await nina.trail("H-1")][:4] == [
        "message.received",
        "question.asked",
        "message.received",
        "message.routed",
    ]


async def test_a_department_that_was_not_offered_can_be_named(fleet, nina):
    (other,) = {"support", "tech", "finance", "office"}.difference(await offered(fleet, nina))

    await nina.ask(other, conversation="c")

    assert (await nina.handoff("H-1"))["to"] == other


async def test_a_number_that_was_not_offered_brings_the_question_again(nina):
    question = await nina.ask(UNCLEAR, conversation="c")

    assert await nina.ask("4", conversation="c") == question
    await nina.ask("1", conversation="c")

    assert (await nina.handoff("H-1"))["context"] == UNCLEAR


async def test_more_words_in_place_of_an_answer_join_the_request(nina):
    await nina.ask(UNCLEAR, conversation="c")

    assert "Handed to Tech" in await nina.ask(FOR_TECH, conversation="c")

    assert (await nina.handoff("H-1"))["context"] == f"{UNCLEAR}\n\n{FOR_TECH}"


async def test_a_choice_that_has_left_the_charter_brings_a_question_without_it(fleet, nina):
    place = (await offered(fleet, nina)).index("tech") + 1
    await fleet.apply(CHARTER.replace("  tech:", "  engineering:"))

    assert "Tech" not in await nina.ask("tech", conversation="c")
    await nina.ask(str(place), conversation="c")

    assert (await nina.handoff("H-1"))["to"] != "tech"


@pytest.mark.parametrize(("text", "owner"), [(UNCLEAR, "office"), (FOR_TECH, "tech")])
async def test_a_department_that_is_addressed_gets_it_unless_the_router_is_sure(nina, text, owner):
    await nina.ask(text, to="Office")

    assert (await nina.handoff("H-1"))["to"] == owner


async def test_a_follow_up_is_a_comment_until_the_handoff_ends(fleet, nina):
    await nina.ask(FOR_TECH, conversation="c")

    assert await nina.ask(FOR_FINANCE, conversation="c") == "Added to H-1."
    assert (await fleet.operator.hears("@tech", "comment from Nina")).endswith(FOR_FINANCE)
    await nina.do("cancel", "H-1")
    await fleet.idle()

    assert "Handed to Finance as H-2" in await nina.ask(FOR_FINANCE, conversation="c")


async def test_a_follow_up_goes_with_its_handoff_when_that_is_moved(fleet, nina):
    await nina.ask(FOR_TECH, conversation="c")
    await fleet.operator.do("reassign", "H-1", to="office")

    await nina.say("Any news?", conversation="c")

    await fleet.operator.hears("@office", "Any news?")


async def test_two_quick_messages_open_one_handoff_even_before_the_first_is_opened(fleet, nina):
    await fleet.stop("handoff")
    await nina.say(FOR_TECH, conversation="c")
    await nina.say(FOR_FINANCE, conversation="c")
    await until(lambda: routed_count(fleet, 2))

    await fleet.start("handoff")
    await fleet.idle()

    assert await nina.told("c") == ["Handed to Tech as H-1, waiting for approval.", "Added to H-1."]


async def routed_count(fleet, count):
    return len(await fleet.events("message.routed")) == count


async def test_bursts_in_many_conversations_open_one_handoff_each_across_replicas(fleet, nina):
    await fleet.start("router", "handoff", "notifier")

    await asyncio.gather(*(nina.say(FOR_TECH, conversation=f"c{n % 10}") for n in range(40)))
    await fleet.idle()

    assert len({each["link"] for each in await nina.handoffs()}) == len(await nina.handoffs()) == 10
    assert len(await fleet.events("handoff.commented")) == 30


async def test_a_follow_up_that_loses_the_race_with_the_end_of_its_handoff_opens_a_new_one(fleet, nina):
    await nina.ask(FOR_TECH, conversation="c")
    await fleet.stop("handoff")
    await nina.say("/cancel H-1", conversation="c")
    await nina.say("It crashed again", conversation="c")
    await until(lambda: routed_count(fleet, 2))

    await fleet.start("handoff")

    await nina.hears("c", "Handed to Tech as H-2")
    assert (await nina.handoff("H-2"))["context"] == "It crashed again"


async def test_a_new_charter_routes_the_next_message(fleet, nina):
    await nina.ask(FOR_TECH)

    await fleet.apply(CHARTER + "  legal: {owns: reviewing contracts}")

    assert "Handed to Legal" in await nina.ask("Please review this contract")


@pytest.mark.parametrize("text", ["x" * 32_000, "word " * 6_400, "🙂", "動きません", "a\0b"], ids=range(5))
async def test_any_text_gets_a_short_title_and_keeps_its_whole_context(nina, text):
    await nina.ask(text, to="office")

    handoff = await nina.handoff("H-1")
    assert 0 < len(handoff["title"]) <= 100
    assert handoff["context"] == text.strip()


async def test_a_handoff_is_worked_by_chat_commands_with_the_senders_rights(fleet, nina):
    peter, agent = await fleet.as_person("peter"), await fleet.as_agent("tech")
    await nina.ask(FOR_TECH, conversation="c")

    assert "Only a member of Tech" in await nina.ask("/approve H-1")
    assert "an agent never can" in await agent.ask("/approve H-1")
    assert "Name the handoff" in await peter.ask("/approve")
    assert await peter.ask("/approve H-9") == "There is no handoff H-9."
    assert await peter.ask("!Approve h1") == "H-1 was approved by Peter."
    assert "moved from Tech to Office by Peter" in await peter.ask("/reassign 1 office Not ours")
    assert (await nina.hears("c", "was moved")).endswith("Not ours")


async def test_stop_drops_the_question(fleet, nina):
    assert await nina.ask("/stop", conversation="c") == "Nothing is under way here."
    await nina.ask(UNCLEAR, conversation="c")

    assert "Stopped" in await nina.ask("/stop", conversation="c")
    await nina.ask(FOR_TECH, conversation="c")

    assert (await nina.handoff("H-1"))["context"] == FOR_TECH


async def test_new_starts_another_request_in_the_same_conversation(nina):
    await nina.ask(FOR_TECH, conversation="c")

    await nina.ask("/new", conversation="c")

    assert "Handed to Finance as H-2" in await nina.ask(FOR_FINANCE, conversation="c")


@pytest.mark.parametrize("text", ["/etc/hosts is wrong", "!urgent help", "He said /approve H-1"])
async def test_only_a_known_word_at_the_start_is_a_command(nina, text):
    assert "Handed to" in await nina.ask(text, to="tech")
