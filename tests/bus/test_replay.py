import asyncio

import pytest

from bus import replay
from tests.bus.toys import DECIDER, TALLY, ask, ask_many, is_idle, results
from tests.support.waiting import until

DAMAGE = {
    "a changed record": ("tally", [("HSET", "a", 7)]),
    "a missing record": ("tally", [("HDEL", "a")]),
    "an extra record": ("tally", [("HSET", "z", 1)]),
    "a missing table": ("tally", [("DEL",)]),
    "an extra table": ("stray:table", [("HSET", "a", 1)]),
    "the wrong type": ("tally", [("SET", "damage")]),
    "a changed index": ("ranking", [("ZINCRBY", 0.5, "a")]),
    "an index of the wrong type": ("ranking", [("DEL",), ("RPUSH", "a")]),
    "a shortened trail": ("trails:trail-a", [("RPOP",)]),
}


async def test_an_empty_fleet_verifies(bus):
    assert await replay.verify(bus) == replay.Report(0, {})


@pytest.mark.parametrize(("name", "commands"), DAMAGE.values(), ids=DAMAGE)
async def test_damage_is_named_and_rebuilt(bus, start, name, commands):
    await ask_many(bus, "ab", 3)
    start(DECIDER)
    await until(lambda: is_idle(bus))
    key = bus.keys.view(name)
    for command, *arguments in commands:
        await bus.redis.execute_command(command, key, *arguments)

    damaged = replay.Report(12, {name.partition(":")[0]: [key]})
    assert await replay.verify(bus) == damaged
    assert await replay.rebuild(bus) == damaged

    assert await replay.verify(bus) == replay.Report(12, {})
    assert await bus.all(TALLY) == {"a": 3, "b": 3}
    assert await is_idle(bus)


async def test_a_running_fleet_verifies_and_can_be_rebuilt(bus, start):
    async def ask_in_turn(numbers):
        for n in numbers:
            await bus.log.outcome(await ask(bus, f"key{n % 40}", n), 10)

    start(DECIDER)
    asking = asyncio.create_task(ask_in_turn(range(100)))
    while not asking.done():
        assert (await replay.verify(bus)).differing == {}

    await bus.redis.lpop(bus.keys.view("results:key0"))
    # Fewer commits than a rebuild has tries: a log that never rests makes it give up.
    rebuilt, _ = await asyncio.gather(replay.rebuild(bus), ask_in_turn(range(100, 120)))

    assert list(rebuilt.differing) == ["results"]
    assert await replay.verify(bus) == replay.Report(240, {})
    assert (await results(bus, "key0"))[:2] == [0, 40]
