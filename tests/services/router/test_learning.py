import asyncio
import json
import os
import sys
from dataclasses import replace

import pytest
import yaml

from schemas.charter import Charter
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events.examples import Taught
from schemas.events.operations import TextErased
from services.cli.explaining.routing import what_if
from services.desk import routing
from services.router import lessons
from services.router.learning import Syllabus
from tests.support.fleet import CHARTER, FOR_FINANCE, FOR_TECH
from tests.support.waiting import until

JARGON = "The blue heron needs feeding"
QUESTION = "I am not sure"


async def pick(client, text, department):
    conversation = (await client.say(text))["conversation"]
    await client.hears(conversation, QUESTION)
    await client.ask(department, conversation=conversation)


async def examples(fleet, actor="operator"):
    listed = await routing.examples(await fleet.caller(actor))
    return [(each["text"], each["department"], each["how"]) for each in listed]


async def route(fleet, *arguments):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "services.cli", "route", *arguments),
        env=os.environ | fleet.environment | {"OPENBLAS_NUM_THREADS": "1"},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    printed, errors = await process.communicate()
    return (errors if process.returncode else printed).decode()


async def test_a_pick_routes_the_next_such_request_on_every_replica_and_shows_nobody_its_words(fleet, nina):
    await fleet.start("router")
    await pick(nina, f"{JARGON}, says Zbigniew", "office")

    sam = await fleet.as_person("sam")
    replies = await asyncio.gather(*(sam.ask(JARGON) for _ in range(6)))

    assert all("Handed to Office" in reply for reply in replies)
    assert "Zbigniew" not in json.dumps(await sam.trail("H-2"))
    assert await examples(fleet, "sam") == []
    assert len(await examples(fleet, "nina")) == 1


async def test_only_peoples_decisions_teach_and_each_replaces_the_last(fleet, nina):
    await nina.ask(FOR_TECH)
    assert await examples(fleet) == []

    await fleet.operator.do("approve", "H-1")
    assert await examples(fleet) == [(FOR_TECH, "tech", "approved")]

    await (await fleet.as_agent("tech")).do("reassign", "H-1", to="support")
    assert await examples(fleet) == []

    await fleet.operator.do("complete", "H-1", note="Done")
    assert await examples(fleet) == [(FOR_TECH, "support", "completed")]


async def test_a_reassignment_corrects_it_and_a_rejection_retracts_that(fleet, nina):
    await pick(nina, JARGON, "office")
    await fleet.operator.do("reassign", "H-1", to="finance")
    assert "Handed to Finance" in await nina.ask(JARGON)

    await fleet.operator.do("reject", "H-1", note="Not ours")

    assert QUESTION in await nina.ask(JARGON)


async def test_an_erased_message_is_no_example_any_more(fleet, nina):
    await pick(nina, JARGON, "office")
    assert "Handed to Office" in await nina.ask(JARGON)

    erased = TextErased(message=(await fleet.event("message.received")).id)
    await fleet.bus.publish(Event(erased, "T-erasure", "operator"), once="erasure")

    assert QUESTION in await nina.ask(JARGON)


async def test_an_agents_pick_teaches_nothing(fleet):
    await pick(await fleet.as_agent("tech"), JARGON, "office")

    assert await examples(fleet) == []


async def test_examples_follow_a_renamed_department_and_leave_with_a_removed_one(fleet, nina):
    await routing.teach(await fleet.caller(), [Taught(text=JARGON, department="finance")])
    assert "Handed to Finance" in await nina.ask(JARGON)
    await nina.do("cancel", "H-1")

    await fleet.apply(CHARTER.replace("  finance:", "  money:"))
    assert QUESTION in await nina.ask(JARGON)

    await fleet.apply(CHARTER.replace("  finance:", "  money:\n    formerly: finance"))
    assert "Handed to Money" in await nina.ask(JARGON)


async def test_a_router_that_starts_encodes_no_example_again(fleet, nina, embedder):
    await pick(nina, JARGON, "office")
    await nina.ask(JARGON)

    syllabus = Syllabus(fleet.bus, replace(embedder, encode=lambda _: 1 / 0))
    await syllabus.catch_up()

    assert [each.department for each in syllabus.lessons.by_id.values()] == ["office"]


async def test_the_oldest_examples_beyond_the_limit_are_forgotten(fleet, nina, monkeypatch):
    monkeypatch.setattr(lessons, "EXAMPLES", 1)
    old = [Taught(text=f"Ticket {a}{b}", department="tech") for a in "abcdefghijk" for b in "abcdefghij"]
    await routing.teach(await fleet.caller(), old)
    await routing.teach(await fleet.caller(), [Taught(text=JARGON, department="tech")])

    await nina.ask(FOR_FINANCE)
    await until(lambda: fleet.events("examples.forgotten"))

    assert await examples(fleet) == [(JARGON, "tech", "taught")]


async def test_a_file_is_learned_whole_or_not_at_all_and_can_be_listed_and_forgotten(fleet, nina, tmp_path):
    file = tmp_path / "past.csv"
    file.write_text(f"Subject;Group\n{JARGON};Office\nA bug;Teck\n")
    assert "past.csv:3: There is no department 'Teck'" in await route(fleet, "--learn", file)
    assert await examples(fleet) == []

    file.write_text(f"Subject;Group\n{JARGON};Office\n{JARGON}!;Office\n")
    assert json.loads(await route(fleet, "--learn", file, "--json"))["learned"] == 1
    assert "Handed to Office" in await nina.ask(JARGON)
    assert "Past requests to Office weighed more" in await route(fleet, JARGON)

    (listed,) = json.loads(await route(fleet, "--list", "--json"))
    with pytest.raises(FleetError, match="No example has"):
        await routing.forget(await fleet.caller("nina"), [listed["id"]])
    await route(fleet, "--forget", listed["id"])
    assert QUESTION in await nina.ask(JARGON)


async def test_accuracy_and_gaps_show_each_person_only_their_share(fleet, nina):
    for text in (FOR_TECH, FOR_FINANCE, "Who waters the plants?", "The plant is dying", "Who won the cup?"):
        await nina.ask(text)
    await fleet.operator.do("approve", "H-1")
    await fleet.operator.do("reject", "H-2", note="It isn't ours")

    async def seen_by(actor):
        caller = await fleet.caller(actor)
        days = [
            (day["requests"], day["coverage"], day["accuracy"]) for day in await routing.accuracy(caller, 2)
        ]
        return days, [(gap["subject"], gap["count"]) for gap in await routing.gaps(caller, 2)]

    assert await seen_by("marta") == await seen_by("nina") == ([(5, 0.4, 0.5)], [("plant", 2), (None, 2)])
    assert await seen_by("olga") == ([(1, 1, 0)], [(None, 1)])
    assert await seen_by("sam") == ([], [])

    await fleet.operator.do("reopen", "H-2")
    await fleet.operator.do("reassign", "H-2", to="support")
    await pick(await fleet.as_person("sam"), JARGON, "support")

    assert await seen_by("nina") == ([(5, 0.4, 0.5)], [("plant", 2), (None, 1)])
    assert await seen_by("olga") == ([], [])
    ((requests, coverage, _),), gaps = await seen_by("sam")
    assert (requests, coverage, gaps) == (2, 0.5, [])


async def test_what_if_tells_moves_toward_peoples_choices_from_moves_away(fleet, nina):
    await nina.ask(FOR_FINANCE)
    await fleet.operator.do("approve", "H-1")
    await pick(nina, JARGON, "office")
    new = yaml.safe_load(CHARTER)
    new["departments"]["office"]["owns"] += [new["departments"]["finance"]["owns"].pop(), "feeding herons"]

    report, text = await what_if(fleet.site, Charter.model_validate(new))

    assert [(move["from"], move["to"], move["direction"]) for move in report["moves"]] == [
        (None, "office", "toward"),
        ("finance", "office", "away"),
    ]
    assert text.startswith("Of 2 past requests, 2 would move: 1 toward")
