"""Two posts with one name would be taken for one, and the second dropped unseen."""

import secrets

import pytest

from bus import replay
from schemas.envelope import Event
from schemas.events.messages import NoticePosted
from services.desk import repeats
from tests.standins.webhook import Webhooks
from tests.support.damaging import damage
from tests.support.fleet import CHARTER

SAME = NoticePosted(conversation="nina~c", text="The same words")


@pytest.fixture
async def fleet(start_fleet):
    return await start_fleet(workers=["handoff"])


async def logged(fleet, event):
    return (await fleet.bus.log.get([await fleet.bus.publish(event, once=secrets.token_hex(8))]))[0]


async def notices(fleet, count):
    return [await logged(fleet, Event(SAME, "T-1", "worker:notifier")) for _ in range(count)]


async def keys(fleet, posts):
    return [(await repeats.of_post(fleet.bus, post)).key for post in posts]


async def test_two_steps_that_one_message_led_to_have_two_names(fleet):
    message = await logged(fleet, Event(SAME, "T-2", "nina"))
    steps = [await logged(fleet, message.then(SAME, "nina", trail="T-1")) for _ in range(2)]

    assert len(set(await keys(fleet, steps))) == 2


async def test_a_long_trail_is_not_read_and_its_names_neither_change_nor_meet(fleet, monkeypatch):
    monkeypatch.setattr(repeats, "LONGEST_TRAIL", 3)
    posts = await notices(fleet, 2)
    early = await keys(fleet, posts)
    posts += await notices(fleet, 4)
    named = await keys(fleet, posts)

    assert named[:2] == early and len(set(named)) == 6
    with monkeypatch.context() as patch:
        patch.setattr(fleet.bus.log, "decode", None)
        assert await keys(fleet, posts[3:]) == named[3:]


async def test_a_damaged_post_does_not_pass_its_name_to_the_next(fleet):
    first, second = await notices(fleet, 2)
    taken = await keys(fleet, [first])
    await damage(fleet, first, lambda json: json[:-9])

    assert await keys(fleet, [second]) != taken
    await replay.rebuild(fleet.bus)


async def test_news_goes_out_though_its_trail_has_a_damaged_event(start_fleet):
    async with Webhooks() as hooks:
        fleet = await start_fleet(
            CHARTER.replace("[peter]", f"[peter]\n    notification_webhook: {hooks.url('tech')}")
        )
        await fleet.operator.open("tech")
        await fleet.idle()
        await damage(fleet, await fleet.event("webhook.delivered"), lambda json: json[:-9])
        await fleet.operator.do("comment", "H-1", note="Any news?")
        await fleet.idle()

        assert len(hooks.accepted["tech"]) == 2 and not await fleet.dead_letters()
        await replay.rebuild(fleet.bus)
