import pytest

from services.cli.records import erasure
from tests.support.searching import keys_with


@pytest.mark.parametrize("platform_name", ["rocketchat"])
@pytest.mark.parametrize("whose", ["olga", "nina", "the message"])
async def test_quoted_words_can_be_erased(start, office, server, shared_redis, whose):
    fleet = await start()
    said = server.say(office.general, office.olga, "Off with measles, use Olga9hunter")
    server.quote(server.dm(office.nina), office.nina, "Sum this up", said)
    await office.hears("Sum this up")
    await fleet.idle()
    assert keys_with("measles", shared_redis.client)

    operator, message = await fleet.caller(), (await fleet.event("message.received")).id
    plan = (
        erasure.of_message(operator, message)
        if whose == "the message"
        else erasure.of_person(operator, whose)
    )
    await erasure.erase(fleet.bus, await plan)
    assert keys_with("measles", shared_redis.client) == keys_with("Olga9hunter", shared_redis.client) == []
