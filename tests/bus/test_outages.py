import asyncio

import pytest
from redis import exceptions

from bus import core, replay
from bus.connection import explain, persist
from bus.handlers import Doer
from bus.queue import GROUP
from bus.server import risks
from tests.bus.toys import DECIDER, QUEUE, SHORT_LEASE_MS, ask, ask_many, done, is_idle, results
from tests.support.waiting import until


@pytest.fixture
def redis_url(private_redis, monkeypatch):
    monkeypatch.setattr(core, "SOURCE_PATIENCE_S", 0.05)
    return private_redis.url


async def test_nothing_is_lost_or_repeated_when_redis_is_killed(bus, start, private_redis):
    killed = asyncio.Queue()

    async def do(event):
        if (event.data.key, event.data.n) in victims:
            victims.remove((event.data.key, event.data.n))
            private_redis.kill()
            killed.put_nowait(True)
        return [done(event)]

    victims = {("a", 5), ("b", 15)}
    await ask_many(bus, "abcd", 20)
    for _ in range(2):
        start(Doer(QUEUE, do, slots=2), lease_ms=SHORT_LEASE_MS)
    for _ in range(2):
        await asyncio.wait_for(killed.get(), 10)
        with pytest.raises(exceptions.ConnectionError):
            await ask(bus, "refused")
        private_redis.start()
    await until(lambda: persist(lambda: is_idle(bus)))

    for key in "abcd":
        assert await results(bus, key) == list(range(20))
    assert await replay.verify(bus) == replay.Report(160, {})


async def test_a_worker_stops_while_redis_is_down(bus, start, private_redis):
    replica = start(DECIDER)
    await until(lambda: bus.replicas(QUEUE))
    private_redis.kill()

    replica.stop.set()

    await asyncio.wait_for(replica.task, 10)


async def test_a_full_redis_refuses_whole_commits_and_work_goes_on_once_there_is_room(bus, start):
    async def fill_redis(event):
        calls.append(event.id)
        await bus.redis.config_set("maxmemory", 1)
        return [done(event)]

    async def refusals():
        return (await bus.redis.info("errorstats")).get("errorstat_OOM", {}).get("count", 0) >= 4

    calls = []
    await ask(bus)
    start(Doer(QUEUE, fill_redis, slots=2))
    await until(refusals)

    with pytest.raises(exceptions.OutOfMemoryError) as refused:
        await ask(bus, "b")
    assert "out of memory" in str(explain(refused.value))
    assert await bus.log.size() == 1
    assert await bus.replicas(QUEUE) == 1

    await bus.redis.config_set("maxmemory", 0)
    assert await until(lambda: results(bus)) == [0]
    assert len(calls) == 1


@pytest.mark.parametrize("loss", ["scripts", "group", "everything"])
async def test_a_worker_goes_on_after_redis_loses(bus, start, loss):
    start(DECIDER, lease_ms=SHORT_LEASE_MS)
    await ask(bus, "before")
    await until(lambda: is_idle(bus))

    match loss:
        case "scripts":
            await bus.redis.script_flush()
        case "group":
            await bus.redis.xgroup_destroy(bus.keys.queue(QUEUE), GROUP)
        case "everything":
            await bus.redis.flushall()
    await ask(bus)

    assert await until(lambda: results(bus)) == [0]


async def test_a_silent_server_is_an_outage(bus, monkeypatch):
    with monkeypatch.context() as impatient, pytest.raises(exceptions.TimeoutError):
        impatient.setattr("bus.client._SILENCE_S", 0.2)
        await bus.redis.blpop(["nothing"], 10)

    assert await bus.redis.echo("in step") == "in step"


async def test_a_connection_that_was_closed_while_idle_fails_no_call(bus):
    await bus.blocking.client_kill_filter(_id=await bus.redis.client_id())
    await bus.blocking.ping()

    assert await bus.redis.echo("again") == "again"


async def test_one_silence_ends_the_wait_of_every_connection(bus, monkeypatch):
    patient = asyncio.create_task(bus.redis.blpop(["nothing"], 0))

    async def is_waiting():
        return (await bus.redis.info("clients"))["blocked_clients"]

    await until(is_waiting)
    monkeypatch.setattr("bus.client._SILENCE_S", 0.2)
    with pytest.raises(exceptions.TimeoutError):
        await bus.redis.blpop(["nothing"], 0)

    with pytest.raises(exceptions.ConnectionError):
        await patient


async def test_settings_that_can_lose_data_are_named(bus):
    assert await risks(bus.redis) == []

    await bus.redis.config_set("appendfsync", "everysec")

    (risk,) = await risks(bus.redis)
    assert "Set appendfsync always" in risk
