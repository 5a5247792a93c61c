import asyncio
import random

import pytest
from prometheus_client import REGISTRY

from bus import worker
from bus.handlers import Decider, Doer
from bus.queue import Queue
from bus.worker import serve
from tests.bus.toys import (
    DECIDER,
    QUEUE,
    RANKING,
    SHORT_LEASE_MS,
    TALLY,
    ask,
    ask_many,
    done,
    finish,
    is_idle,
    results,
)
from tests.support.waiting import until


class Gated:
    """A doer's handler that holds these keys until its gate opens."""

    def __init__(self, keys):
        self.keys, self.gate, self.started = keys, asyncio.Event(), []

    async def __call__(self, event):
        self.started.append(event.data.key)
        if event.data.key in self.keys:
            await self.gate.wait()
        return [done(event)]


async def dawdle(event):
    await asyncio.sleep(random.random() / 500)
    return [done(event)]


async def time_passes(bus, milliseconds):
    end = await bus.now() + milliseconds

    async def passed():
        return await bus.now() > end

    await until(passed)


def measured(name):
    return REGISTRY.get_sample_value(f"fleetbus_{name}", {"queue": QUEUE}) or 0


@pytest.mark.parametrize("kind", [DECIDER, Doer(QUEUE, dawdle, slots=2)], ids=["decider", "doer"])
async def test_replicas_keep_each_keys_order(bus, start, kind):
    for _ in range(3):
        start(kind)

    async def ask_in_turn(key):
        for n in range(25):
            await ask(bus, key, n)

    await asyncio.gather(*map(ask_in_turn, "abcdef"))
    await until(lambda: is_idle(bus))

    for key in "abcdef":
        assert await results(bus, key) == list(range(25))
    assert await bus.all(TALLY) == dict.fromkeys("abcdef", 25)


async def test_a_decider_takes_a_keys_waiting_entries_in_runs(bus, start):
    handled, batches = measured("events_handled_total"), measured("handler_seconds_count")
    await ask_many(bus, "a", 600)
    start(DECIDER)
    await until(lambda: measured("events_handled_total") - handled >= 600)

    assert await results(bus) == list(range(600))
    assert measured("handler_seconds_count") - batches < 10


async def test_a_decider_sees_stored_records_and_its_own_changes(bus, start):
    def decide(state, event):
        return [done(event)] if (state.get(TALLY, event.data.key) or 0) < 3 else []

    start(Decider(QUEUE, decide))
    await ask(bus, "a", 100)
    await until(lambda: is_idle(bus))
    await ask_many(bus, "ab", 5)
    await until(lambda: is_idle(bus))

    assert await results(bus, "a") == [100, 0, 1]
    assert await results(bus, "b") == [0, 1, 2]
    assert await bus.read(lambda state: [state.get(TALLY, key) for key in "abc"]) == [3, 3, None]


async def test_an_index_is_paged_from_the_top(bus, start):
    for count, key in enumerate("abc", 1):
        await ask_many(bus, key, count)
    start(DECIDER)
    await until(lambda: is_idle(bus))

    assert await bus.highest([RANKING], None, 2) == [("c", 3), ("b", 2)]
    assert await bus.highest([RANKING], 2, 2) == [("a", 1)]


async def test_one_slow_key_delays_no_other(bus, start):
    handler = Gated("a")
    await ask_many(bus, "ab", 3)
    start(Doer(QUEUE, handler, slots=2))

    await until(lambda: handler.started.count("b") == 3)
    assert handler.started.count("a") == 1
    handler.gate.set()


async def test_a_doer_takes_no_more_than_its_slots(bus, start):
    handler = Gated("abcde")
    await ask_many(bus, "abcde", 1)
    start(Doer(QUEUE, handler, slots=2))
    await until(lambda: len(handler.started) == 2)

    start(Doer(QUEUE, finish, slots=1))
    await until(lambda: results(bus, "e"))

    assert handler.started == ["a", "b"]
    handler.gate.set()


async def test_a_live_worker_keeps_its_lease(bus, start):
    handler = Gated("a")
    for _ in range(2):
        start(Doer(QUEUE, handler, slots=2), lease_ms=1500)
    await ask(bus)
    await until(lambda: handler.started)

    await time_passes(bus, 2500)

    assert handler.started == ["a"]
    assert await bus.replicas(QUEUE) == 2
    handler.gate.set()


async def test_a_dead_workers_entries_are_claimed(bus, start):
    await ask_many(bus, "ab", 2)
    assert len(await Queue(bus, QUEUE).read(10, None)) == 2

    start(DECIDER, lease_ms=SHORT_LEASE_MS)
    await until(lambda: is_idle(bus))

    assert await results(bus, "a") == await results(bus, "b") == [0, 1]


async def test_a_lost_lease_is_neither_renewed_nor_handed_back(bus):
    await ask(bus)
    first, second = Queue(bus, QUEUE), Queue(bus, QUEUE, lease_ms=0)
    (delivery,) = await first.read(1, None)
    await second.claim(1)
    (stolen,) = await bus.redis.xpending_range(bus.keys.queue(QUEUE), "workers", "-", "+", 1)

    await first.renew([delivery.id])
    await first.leave()

    (pending,) = await bus.redis.xpending_range(bus.keys.queue(QUEUE), "workers", "-", "+", 1)
    assert pending["consumer"] == stolen["consumer"]


async def test_a_stopping_worker_finishes_what_it_holds_and_takes_no_more(bus, start):
    handler = Gated("a")
    await ask_many(bus, "a", 2)
    replica = start(Doer(QUEUE, handler, slots=2))
    await until(lambda: handler.started)

    replica.stop.set()
    handler.gate.set()
    await replica.task

    assert await results(bus) == [0]
    assert await bus.backlog() == {QUEUE: 1}
    assert await bus.replicas(QUEUE) == 0


async def test_work_that_outlasts_the_drain_is_handed_back_at_once(bus, start, monkeypatch):
    monkeypatch.setattr(worker, "DRAIN_S", 0.01)
    handler = Gated("a")
    await ask(bus)
    replica = start(Doer(QUEUE, handler, slots=1))
    await until(lambda: handler.started)

    replica.stop.set()
    await replica.task
    start(DECIDER)

    assert await until(lambda: results(bus)) == [0]


async def test_a_worker_stops_whenever_it_is_told_to(bus):
    for turns in range(60):
        stop = asyncio.Event()
        serving = asyncio.create_task(serve(bus, [DECIDER], stop))
        for _ in range(turns):
            await asyncio.sleep(0)
        stop.set()
        await asyncio.wait_for(serving, 10)
