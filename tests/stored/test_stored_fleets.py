import json
from contextlib import aclosing

import pytest

from bus import backup, replay
from schemas.envelope import FORMAT
from services.cli.site import Site
from services.views.jobs import JOBS
from tests.standins.model import Model
from tests.stored.make import HERE, load
from tests.support.agents import obedient, staffed_charter
from tests.support.waiting import until


def within(old, new):
    """A later release may say more, but not less."""
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.fixture
async def model():
    async with Model(obedient) as server:
        yield server


@pytest.mark.parametrize("way", ["in place", "from its backup"])
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_a_stored_fleet_opens_and_carries_on(number, way, model, start_fleet, shared_redis, tmp_path):
    folder = HERE / f"format-{number}"
    seen = json.loads((folder / "seen.json").read_text(encoding="utf-8"))
    site = Site({"FLEETBUS_HOME": str(tmp_path / "home"), "FLEETBUS_REDIS_URL": shared_redis.url})
    async with aclosing(site.unopened_bus()) as bus:
        if way == "in place":
            load(folder, shared_redis.client, site.home.folder)
            # The one step of an upgrade: a release may add views, or fields to their records.
            await replay.rebuild(bus)
        else:
            await backup.restore(bus, folder / "backup")
        assert (await replay.verify(bus)).differing == {}

    fleet = await start_fleet(staffed_charter(model, {"support": {}}))
    nina = fleet.with_token(seen["token"])

    assert within(seen["handoffs"], await nina.handoffs())
    assert within(seen["trail"], await nina.trail("H-1"))
    await nina.say("Third", to="support", conversation="talk", id="third")
    # A process's first model call waits for the provider's library to load.
    await until(lambda: model.requests, seconds=120)
    await nina.hears("talk", "Third")
    await fleet.idle()
    assert [text for text in await nina.told("talk") if text.startswith("Echo")] == [
        f"Echo: {word}" for word in ("First", "Second", "Third")
    ]
    assert "Nina likes short answers" in model.requests[-1].system
    assert "Sum up" in [job.plan.prompt for job in (await fleet.bus.all(JOBS)).values()]
    assert (await nina.open("tech"))["id"] == "H-3"
    assert (await fleet.operator.do("reopen", "H-1"))["context"] == seen["handoffs"][-1]["context"]
