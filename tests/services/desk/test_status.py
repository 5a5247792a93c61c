import asyncio
import os
import socket
from importlib.metadata import version

from bus import settling
from bus.queue import Queue
from services.desk import status
from tests.support.agents import reply_to, staffed_charter
from tests.support.processes import Sandbox
from tests.support.waiting import until

HERE = {"host": socket.gethostname(), "pid": os.getpid(), "version": version("fleetbus")}


async def rows(fleet, actor="operator"):
    return {row["queue"]: row for row in await status.read(await fleet.caller(actor))}


async def test_each_replica_is_listed_and_only_admins_see_where(fleet):
    await fleet.start("handoff")

    async def both():
        return (await rows(fleet))["handoff"]["replicas"] == [HERE, HERE]

    await until(both)
    seen = await rows(fleet, "nina")
    assert (seen["handoff"]["online"], seen["handoff"]["replicas"]) == (2, [])
    assert "tools" not in seen


async def test_a_worker_that_falls_silent_goes_offline(start_fleet):
    fleet = await start_fleet(workers=())
    await Queue(fleet.bus, "router", lease_ms=500).renew([])
    assert (await rows(fleet))["router"]["online"] == 1

    async def gone():
        return (await rows(fleet))["router"]["replicas"] == []

    await until(gone)


async def test_the_age_is_that_of_the_oldest_event(fleet):
    await fleet.stop("router")
    first, _ = [await fleet.operator.say("/help") for _ in range(2)]
    sent_at, before = int(first["event"].partition("-")[0]), await fleet.bus.now()
    row = (await rows(fleet))["router"]
    assert (row["online"], row["backlog"]) == (0, 2)
    assert before <= sent_at + round(row["oldest_s"] * 1000) <= await fleet.bus.now()

    await fleet.start("router")
    await fleet.idle()
    row = (await rows(fleet))["router"]
    assert (row["online"], row["backlog"], row["oldest_s"]) == (1, 0, None)


async def test_work_that_waits_out_a_retry_has_an_age(staffed, model, monkeypatch):
    fleet = await staffed()
    monkeypatch.setattr(settling, "FIRST_DELAY_S", 60)
    await model.__aexit__(None, None, None)
    await fleet.operator.say("Hello", to="support")

    async def parked():
        row = (await rows(fleet))["agent:support"]
        return row["backlog"] and not await fleet.bus.redis.xlen(fleet.bus.keys.queue("agent:support"))

    await until(parked, seconds=60)
    assert (await rows(fleet))["agent:support"]["oldest_s"] is not None


async def test_a_message_waits_for_an_agent_on_a_machine_with_its_own_folder_and_key(
    start_fleet, model, redis_url
):
    charter = staffed_charter(model, {"support": {"api_key_env": "SUPPORT_KEY"}})
    fleet = await start_fleet(charter, workers=("web", "router", "handoff", "conversation", "tools"))
    sam = await fleet.as_person("sam")
    sent = await sam.say("Anyone there?", to="support")
    assert "Your message waits" in await sam.hears(sent["conversation"], "is offline")

    with Sandbox(charter, FLEETBUS_REDIS_URL=redis_url) as machine:
        lines = (await asyncio.to_thread(machine.text, "status")).splitlines()
        assert lines[0].split() == ["WORKER", "STATE", "HOST", "VERSION", "BACKLOG", "OLDEST"]
        assert lines[1].split() == ["router", "online", HERE["host"], HERE["version"], "0", "-"]
        assert lines[-1].split()[:5] == ["agent:support", "offline", "-", "-", "1"]

        (folder := machine.folder / "profiles" / "support").mkdir(parents=True)
        (folder / "SOUL.md").write_text("You live in the annex.")
        (machine.folder / ".env").write_text("SUPPORT_KEY=key-of-the-annex\n")
        worker = await asyncio.to_thread(machine.worker, "agent", "--department", "support")
        await until(lambda: model.requests, seconds=60)
        assert await reply_to(sam, sent) == "Echo: Anyone there?"
        assert (await asyncio.to_thread(machine.json, "status"))[-1] == {
            "queue": "agent:support",
            "agents": ["support"],
            "online": 1,
            "replicas": [HERE | {"pid": worker.pid}],
            "backlog": 0,
            "oldest_s": None,
        }
        await asyncio.to_thread(worker.stop)

    (request,) = model.requests
    assert "You live in the annex." in request.system
    assert request.headers["Authorization"] == "Bearer key-of-the-annex"
    assert "key-of-the-annex" not in repr(await fleet.events())
    assert (await rows(fleet))["agent:support"]["online"] == 0


async def test_a_disabled_profile_is_hidden_and_comes_back_with_its_history(staffed, model):
    fleet = await staffed({"support": {}, "scout": {}})
    said = {"to": "scout", "conversation": "notes"}
    await fleet.operator.say("The code is 4711", **said)
    await until(lambda: fleet.operator.told("notes"), seconds=60)

    await fleet.apply(staffed_charter(model, {"support": {}, "scout": {"enabled": False}}))
    assert "agent:scout" not in await rows(fleet)
    assert "disabled" in (await fleet.operator.post("/api/messages", {"text": "Hi", **said})).error(400)

    await fleet.apply(staffed_charter(model, {"support": {}, "scout": {}}))
    assert (await rows(fleet))["agent:scout"]["agents"] == ["scout"]
    await fleet.operator.ask("What was it?", **said)
    assert "4711" in str(model.requests[-1].body)
