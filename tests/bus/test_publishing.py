import asyncio

import pytest
from pydantic_core import PydanticSerializationError
from redis.exceptions import ResponseError

from bus.queue import GROUP, Queue
from bus.views import State
from tests.bus.toys import DECIDER, QUEUE, Asked, Done, ask, ask_many, asked, is_idle, logged, results
from tests.support.waiting import until


async def test_a_repeated_publish_appends_once_and_returns_the_first_id(bus):
    ids = await asyncio.gather(ask(bus), ask(bus))
    ids.append(await ask(bus))

    assert set(ids) == {event.id for event in await logged(bus, Asked)}
    assert await bus.log.size() == 1
    assert await bus.backlog() == {QUEUE: 1}


async def test_an_event_waits_for_a_worker_that_has_never_run(bus, start):
    await ask(bus)
    start(DECIDER)

    assert await until(lambda: results(bus)) == [0]


async def test_the_backlog_counts_entries_behind_a_key_and_leaves_nothing_when_done(bus, start):
    await ask_many(bus, "ab", 3)
    assert await bus.backlog() == {QUEUE: 6}

    start(DECIDER)
    await until(lambda: is_idle(bus))

    assert await bus.redis.xlen(bus.keys.queue(QUEUE)) == 0
    assert not await bus.redis.exists(bus.keys.held(QUEUE), bus.keys.waiting(QUEUE, "a"))


@pytest.mark.parametrize("text", ["żółć 🚌 \u2028", "a\0b", 'line\n"quoted"\\u0041\r\x7f', "[]", "", None])
async def test_payloads_and_keys_arrive_unchanged(bus, start, text):
    key, numbers = f"key {text}", [2**53 + 1, -(10**30)]
    for n in numbers:
        await ask(bus, key, n, text)
    start(DECIDER)
    await until(lambda: is_idle(bus))

    assert [event.data for event in await logged(bus, Done)] == [
        Done(key=key, n=n, text=text) for n in numbers
    ]
    assert await results(bus, key) == numbers


async def test_a_very_large_commit_acknowledges_every_entry(bus):
    await ask_many(bus, [str(key) for key in range(8001)], 1)
    deliveries = await Queue(bus, QUEUE).read(10_000, None)

    await bus.commit([bus.step().ack(QUEUE, each.id).release(QUEUE, each.run[0].key) for each in deliveries])

    assert await is_idle(bus)
    assert (await bus.redis.xpending(bus.keys.queue(QUEUE), GROUP))["pending"] == 0


async def test_a_key_of_the_wrong_type_is_found_before_the_first_write(bus):
    await bus.redis.set(bus.keys.waiting(QUEUE, "b"), "damage")
    before = set(await bus.redis.keys())

    with pytest.raises(ResponseError, match=r"waiting:jobs\|b is a string, not a list"):
        await bus.commit([bus.step().once(key, [asked(key)], State()) for key in "ab"])

    assert set(await bus.redis.keys()) == before


async def test_a_bad_step_fails_none_that_share_its_batch(bus):
    await bus.redis.set(bus.keys.view("trails:trail-b"), "damage")

    _, damaged, unwritable, _ = await asyncio.gather(
        ask(bus, "a"),
        ask(bus, "b"),
        bus.publish(asked(), once="\ud800"),
        ask(bus, "c"),
        return_exceptions=True,
    )

    assert isinstance(damaged, ResponseError)
    assert isinstance(unwritable, PydanticSerializationError)
    assert [event.data.key for event in await logged(bus, Asked)] == ["a", "c"]
