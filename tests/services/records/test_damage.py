from contextlib import aclosing

import pytest

from bus import backup, replay
from services.cli.records import erasure
from services.cli.records.keeper import archive_older
from services.cli.running.host import WORKERS
from tests.support.damaging import damage
from tests.support.searching import keys_with

DAMAGE = {
    "cut short": lambda json: json[:-9],
    "a field lost": lambda json: json.replace('"data"', '"date"'),
}


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize("how", DAMAGE.values(), ids=DAMAGE)
async def test_a_damaged_event_is_named_and_stops_no_restore(start_fleet, tmp_path, how, is_archived):
    fleet = await start_fleet(workers=["web", "handoff", "notifier"])
    for title in ("Damaged", "Sound"):
        await fleet.operator.open("tech", title)
    await fleet.operator.do("approve", "H-1")
    await fleet.stop(*WORKERS)
    opened, _, approved = await fleet.events("handoff.opened", "handoff.approved")
    await damage(fleet, opened, how)
    if is_archived:
        await archive_older(fleet.bus, 0)

    assert (await backup.back_up(fleet.bus, tmp_path / "backup")).damaged == [opened.id]
    await fleet.bus.redis.flushall()
    async with aclosing(fleet.site.unopened_bus()) as bus:
        await backup.restore(bus, tmp_path / "backup")

    assert (await replay.verify(fleet.bus)).damaged == (opened.id, approved.id)
    await fleet.start("web")
    assert [each["title"] for each in await fleet.operator.handoffs()] == ["Sound"]


@pytest.mark.parametrize("what", ["message", "person"])
@pytest.mark.parametrize("how", DAMAGE.values(), ids=DAMAGE)
async def test_erasure_reaches_into_a_damaged_event(fleet, shared_redis, how, what):
    nina = await fleet.as_person("nina")
    await fleet.operator.open("office", "Another matter")
    sent = await nina.say("My password is Zx9hunter2", to="tech")
    await fleet.idle()
    unrelated, *_, quoting = await fleet.events("handoff.requested", "message.routed")
    for event in (unrelated, quoting):
        await damage(fleet, event, how)

    caller = await fleet.caller()
    planning = (
        erasure.of_person(caller, "nina") if what == "person" else erasure.of_message(caller, sent["event"])
    )
    await erasure.erase(fleet.bus, await planning)

    assert keys_with("Zx9hunter2", shared_redis.client) == []
    assert "Another matter" in (await fleet.bus.log.stored([unrelated.id]))[0].json
