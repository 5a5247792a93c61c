import asyncio

import pytest
from redis.exceptions import OutOfMemoryError

from bus import replay
from schemas.envelope import Event
from schemas.events.messages import NoticePosted
from services.cli.records import erasure, keeper
from services.cli.running.host import run_workers
from services.cli.site import Site
from tests.support.agents import reply_to
from tests.support.fleet import FOR_TECH
from tests.support.processes import Sandbox
from tests.support.searching import files_with, keys_with
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(keeper, "LOOK_S", 0.02)


async def is_all_archived(fleet):
    return await fleet.bus.redis.xlen(fleet.bus.keys.log) == 1


async def test_old_work_moves_by_itself_and_reads_and_reopens_as_before(fleet):
    async def seen():
        pages = [await nina.handoffs(limit=2), await peter.handoffs(status="done")]
        return pages, await nina.trail("WEB-1"), await nina.messages("bug"), await peter.handoff("H-1")

    nina, peter = await fleet.as_people("nina", "peter")
    await nina.ask(FOR_TECH, conversation="bug")
    for n in range(3):
        await nina.open("tech", ticket_id=f"WEB-{n}")
    for verb in ("approve", "complete"):
        await peter.do(verb, "H-1")
    await fleet.idle()
    before = await seen()

    await keeper.Policy(after="0.05s").save(fleet.bus)
    await until(lambda: is_all_archived(fleet))
    await keeper.archive_older(fleet.bus, 0)

    assert not await fleet.bus.redis.exists(*map(fleet.bus.keys.view, ("handoffs", "handoffs:done:all")))
    assert await seen() == before
    assert (await peter.do("reopen", "H-1"))["context"] == FOR_TECH
    assert await peter.handoffs(status="done") == []


async def test_memory_pressure_archives_young_events(fleet, monkeypatch):
    monkeypatch.setattr(keeper, "LEAST_EVENTS", 4)
    await fleet.operator.ask(FOR_TECH)
    assert (await fleet.bus.archive.extent()).events == 0

    await fleet.bus.redis.set("ballast", "x" * 2**20)
    await keeper.Policy(memory_mb=1).save(fleet.bus)

    async def has_moved():
        return (await fleet.bus.archive.extent()).events

    await until(has_moved)


async def test_an_erasure_that_ran_out_of_room_is_finished_once_archiving_has_made_some(
    private_redis, start_fleet, monkeypatch
):
    monkeypatch.setattr(keeper, "LEAST_EVENTS", 4)
    fleet = await start_fleet(redis_url=private_redis.url)
    await fleet.stop("archive")
    await fleet.operator.open("tech", "The key is Zx9hunter2")
    await fleet.idle()
    for n in range(40):
        bulk = NoticePosted(conversation="operator~bulk", text=f"{n} " + "x" * 100_000)
        await fleet.bus.publish(Event(bulk, f"T-{n}", "operator"), once=f"bulk:{n}")
    await fleet.idle()
    used = private_redis.client.info("memory")["used_memory"]
    private_redis.client.config_set("maxmemory", used + 2 * 2**20)

    with pytest.raises(OutOfMemoryError):
        await erasure.erase(fleet.bus, await erasure.of_message(await fleet.caller(), "H-1"))
    await fleet.start("archive")

    await until(lambda: not any(fleet.bus.archive.root.glob("erasure.*")))
    assert keys_with("Zx9hunter2", private_redis.client) == []


async def test_an_agent_on_another_machine_waits_for_the_archive_and_picks_up_an_old_conversation(
    staffed, model, tmp_path
):
    fleet = await staffed()
    await fleet.operator.ask("Long ago", to="support", conversation="talk")
    await fleet.idle()
    await fleet.stop("agent", "archive")
    await keeper.archive_older(fleet.bus, 0)
    site, stop = Site(fleet.environment | {"FLEETBUS_HOME": str(tmp_path / "far")}), asyncio.Event()

    async with site.bus() as far:
        agent = asyncio.create_task(run_workers(site, far, ["agent"], stop))
        sent = await fleet.operator.say("And now", to="support", conversation="talk")
        assert await fleet.operator.ask("New", to="support") == "Echo: New"
        await fleet.start("archive")
        assert await reply_to(fleet.operator, sent) == "Echo: And now"
        stop.set()
        await agent

    assert "Long ago" in repr(model.requests[-1])
    assert (await replay.verify(fleet.bus)).differing == {}


def test_the_commands_on_an_embedded_fleet():
    with Sandbox() as box:
        up = box.up()
        for title in ("The key is Zx9hunter2", "Still open"):
            assert box.http("POST", "/api/handoffs", {"to": "tech", "title": title})[0] == 201
        assert box.json("archive", "run", "--older-than", "0")["events"] > 0
        assert box.json("archive", "set", "--after", "90d")["archived"] > 0
        assert "add --yes" in box.error("erase", "message", "H-1")
        assert files_with("Zx9hunter2", box.home)

        assert box.json("erase", "message", "H-1", "--yes")["is_off_disk"]
        assert files_with("Zx9hunter2", box.home) == []
        box.text("backup", "saved")
        up.stop()

        box.environment["FLEETBUS_HOME"] = box.home = box.folder / "second"
        assert "No fleet" in box.error("backup", "other")
        box.text("restore", "saved")
        assert files_with("Still open", box.home)
        assert box.json("archive", "status")["after"] == "90d"
        assert box.json("archive", "verify")["ok"]
