import re

import pytest

from schemas.events.examples import ExamplesTaught, Taught
from services.cli.records import erasure
from services.desk import pairing
from tests.standins.rocketchat import RocketChatServer
from tests.standins.rocketchat_and_slack import Attachment
from tests.support.agents import staffed_charter
from tests.support.chat import Office
from tests.support.searching import keys_with
from tests.support.waiting import until


def recalling(request):
    """It repeats every password that it has ever been shown."""
    passwords = sorted(set(re.findall(r"\w+9hunter", str(request.body))))
    return f"Answer {len(request.body['messages'])}: {' '.join(passwords)}"


@pytest.fixture
async def office(model, start_fleet):
    model.script = recalling
    with RocketChatServer() as server:
        office = Office(server)
        charter = staffed_charter(model, {"support": {}}, office.charter(office.account(profile="support")))
        office.fleet = await start_fleet(charter, environment=office.environment)
        await until(server.listeners)
        yield office


async def test_a_file_goes_with_its_name_and_from_later_answers(office, shared_redis):
    fleet = office.fleet
    office.dm(office.nina, "", files=[Attachment("payslip.txt", b"Monthly wages\nKEY=File9hunter\n")])
    await office.hears("File9hunter")
    office.dm(office.nina, "Say that again")
    await until(lambda: len(office.holding("File9hunter")) == 2)
    await fleet.idle()

    plan = await erasure.of_message(await fleet.caller(), (await fleet.events("message.received"))[0].id)
    await erasure.erase(fleet.bus, plan)

    for words in ("File9hunter", "Monthly wages", "payslip"):
        assert keys_with(words, shared_redis.client) == [], words
    assert keys_with("Say that again", shared_redis.client)


async def test_a_person_goes_from_pairings_threads_and_taught_examples(office, shared_redis):
    fleet, server = office.fleet, office.server
    operator, zed = await fleet.caller(), server.add_user("zed", "Zebediah")
    office.dm(zed, "Let me in")
    await pairing.approve(operator, re.search(r"approve (\w{8})", (await office.hears("pairing")).text)[1])
    office.dm(zed, "I keep alpacas at home", files=[Attachment("divorce.txt", b"About the quokkas")])
    await office.hears("Answer")
    room = server.add_room("lobby", zed, office.sam, office.olga)
    for writer, word in ((zed, "Zed9hunter"), (office.olga, "Olga9hunter")):
        thread = server.say(room, writer, f'Off with "measles", so use {word}')
        office.mention(office.sam, "Sum this up", room, thread=thread)
        await office.hears(word)
    taught = [
        Taught(text=text, department="office") for text in ("I keep alpacas at home", "I keep slipping")
    ]
    await fleet.bus.publish(
        operator.event(ExamplesTaught(examples=tuple(taught), at=1), "T-1"), once="taught"
    )
    await fleet.idle()

    await erasure.erase(fleet.bus, await erasure.of_person(operator, f"{zed}@rocketchat"))

    for words in ("Zebediah", "alpacas", "divorce", "quokkas", "Zed9hunter"):
        assert keys_with(words, shared_redis.client) == [], words
    for words in ("Olga9hunter", "Sum this up", "I keep slipping"):
        assert keys_with(words, shared_redis.client), words

    await erasure.erase(fleet.bus, await erasure.of_person(operator, "olga"))
    assert keys_with("Olga9hunter", shared_redis.client) == keys_with("measles", shared_redis.client) == []
