import asyncio
from itertools import count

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
    async def keep_asking():
        for n in count():
            await bus.log.outcome(await ask(bus, f"key{n % 40}", n), 5)

    start(DECIDER)
    asking = asyncio.create_task(keep_asking())
    try:
        while (report := await replay.verify(bus)).events < 200:
            assert report.differing == {}
        await bus.redis.lpop(bus.keys.view("results:key0"))
        assert list((await replay.rebuild(bus)).differing) == ["results"]
    finally:
        asking.cancel()

    assert (await replay.verify(bus)).differing == {}
    assert (await results(bus, "key0"))[:2] == [0, 40]
