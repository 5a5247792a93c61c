from bus.handlers import CancelTimer, Timer
from tests.bus.toys import DECIDER, Asked, asked, logged, results
from tests.support.waiting import until


async def timer(bus, name, after_ms, n=0):
    return Timer(name, await bus.now() + after_ms, asked(name, n))


async def test_each_timer_fires_once_and_never_early_with_several_replicas(bus, start):
    for _ in range(3):
        start(DECIDER)
    timers = [await timer(bus, f"t{number:02}", 100 + number) for number in range(20)]
    await bus.publish(*timers, once="set")
    await until(lambda: results(bus, "t19"))

    fired = await logged(bus, Asked)
    assert [event.data.key for event in fired] == [each.name for each in timers]
    assert all(event.time >= each.due for event, each in zip(fired, timers, strict=True))


async def test_a_timer_can_be_replaced_or_cancelled(bus, start):
    await bus.publish(await timer(bus, "a", 0), await timer(bus, "b", 0), once="set")
    await bus.publish(await timer(bus, "a", 50, n=1), CancelTimer("b"), once="change")
    start(DECIDER)
    await until(lambda: results(bus))

    assert [event.data for event in await logged(bus, Asked)] == [Asked(key="a", n=1)]
    assert not await bus.redis.exists(bus.keys.timers, bus.keys.timer_actions)


async def test_a_timer_that_was_replaced_after_it_was_read_does_not_fire(bus):
    await bus.publish(await timer(bus, "a", 0), once="set")
    action = await bus.redis.hget(bus.keys.timer_actions, "a")
    firing = await bus.read(lambda state: bus.step().due("a", action).emit([asked()], state))

    await bus.publish(await timer(bus, "a", 0, n=1), once="replace")

    assert await bus.commit([firing]) == [""]


async def test_a_sooner_timer_wakes_a_worker_that_waits_for_a_later_one(bus, start, monkeypatch):
    monkeypatch.setattr("bus.timers.LONGEST_BLOCK_S", 60)

    async def waits():
        return any(client["cmd"] == "blpop" for client in await bus.redis.client_list())

    await bus.publish(await timer(bus, "later", 60_000), once="later")
    await bus.redis.delete(bus.keys.timer_bell)
    start(DECIDER)
    await until(waits)

    await bus.publish(await timer(bus, "a", 0), once="sooner")

    await until(lambda: results(bus))


async def test_damaged_timers_stop_no_other(bus, start):
    await bus.publish(*[await timer(bus, name, 0) for name in "abcd"], once="set")
    await bus.redis.set(bus.keys.view("trails:trail-a"), "damage")
    await bus.redis.hset(bus.keys.timer_actions, "b", "damage")
    await bus.redis.hdel(bus.keys.timer_actions, "c")
    start(DECIDER)

    await until(lambda: results(bus, "d"))

    assert await bus.redis.zrange(bus.keys.timers, 0, -1) == ["a", "b"]
