from datetime import timedelta

from bus import replay
from bus.archive import lapsing
from services.cli.records.keeper import archive_older
from services.desk.adoption import SPANS

WORKERS = ["web", "handoff"]


async def total(fleet):
    figures = (await fleet.operator.get("/api/adoption")).expect(200)["total"]
    return figures["people"], figures["requests"]


async def test_adoption_follows_people_who_come_after_it_was_read(start_fleet):
    fleet = await start_fleet(workers=WORKERS)
    nina, olga = await fleet.as_people("nina", "olga")

    for person, figures in ((nina, (1, 1)), (nina, (1, 2)), (olga, (2, 3))):
        await person.open("tech")
        assert await total(fleet) == await total(fleet) == figures


async def test_a_days_counts_stay_while_a_report_shows_them_and_then_go(start_fleet, monkeypatch):
    assert all(timedelta(length * days) < lapsing.KEPT for length, days in SPANS.values())
    fleet = await start_fleet(workers=WORKERS)
    await fleet.operator.open("tech", ticket_id="web:2020-01-01")
    await archive_older(fleet.bus, 0)
    assert await total(fleet) == (1, 1)

    monkeypatch.setattr(lapsing, "KEPT", timedelta(-1))
    await archive_older(fleet.bus, 0)
    assert (await replay.rebuild(fleet.bus)).differing == {}

    for kind in ("counts", "people", "flows"):
        assert await fleet.bus.redis.keys(fleet.bus.keys.view(f"adoption:{kind}:*")) == []
    assert await fleet.operator.trail("web:2020-01-01")
