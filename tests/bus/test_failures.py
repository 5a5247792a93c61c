import asyncio

import pytest

from bus import dead_letters, replay
from bus.codec import Entry, NewerFormat, Stored, encode
from bus.core import Bus
from bus.dead_letters import LETTERS
from bus.handlers import Decider, Doer, Hopeless, Retry
from bus.queue import Queue
from bus.settling import MAX_ABANDONED, MIN_ATTEMPTS
from bus.views import Tally, View
from bus.worker import serve
from schemas.envelope import FORMAT
from schemas.errors import FleetError
from schemas.events.operations import WorkRetried
from tests.bus.toys import (
    DECIDER,
    QUEUE,
    SHORT_LEASE_MS,
    TALLY,
    WIRING,
    Asked,
    Done,
    ask,
    ask_many,
    asked,
    done,
    finish,
    is_idle,
    logged,
    results,
)
from tests.support.waiting import until


def failing(*errors):
    """A doer that raises these errors in turn, and works after that."""
    remaining = list(errors)

    async def do(event):
        if remaining:
            raise remaining.pop(0)
        return [done(event)]

    return Doer(QUEUE, do, slots=1)


async def enqueue(bus, event_type, json):
    event_id = await bus.redis.xadd(bus.keys.log, {"type": event_type, "json": json})
    step = await bus.read(lambda state: bus.step().once(event_id, [], state))
    await bus.commit([step.enqueue(QUEUE, Entry(Stored(event_id, event_type, json), "a"))])


async def the_letter(bus):
    await until(lambda: is_idle(bus))
    ((name, letter),) = (await bus.all(LETTERS)).items()
    return name, letter


async def test_a_retry_holds_no_slot_but_holds_its_key(bus, start):
    await ask_many(bus, "ab", 2)
    start(failing(Retry("Busy.", patience_s=600, after_s=60)))
    await until(lambda: bus.redis.llen(bus.keys.view("results:b")))
    await ask(bus, "c")
    await until(lambda: results(bus, "c"))

    assert await results(bus, "a") == []
    assert await results(bus, "b") == [0, 1]
    assert await bus.backlog() == {QUEUE: 2}


async def test_a_retried_entry_keeps_its_place_while_patience_lasts(bus, start):
    await ask_many(bus, "a", 3)
    start(failing(*[Retry("Busy.", patience_s=600)] * (MIN_ATTEMPTS + 1)))
    await until(lambda: is_idle(bus))

    assert await results(bus) == [0, 1, 2]


@pytest.mark.parametrize(
    ("errors", "reason"),
    [
        ([Hopeless("No such room.")], "No such room."),
        ([Retry("Busy.", patience_s=0)] * MIN_ATTEMPTS, "Busy."),
        ([KeyError("a secret")] * MIN_ATTEMPTS, "KeyError in the worker."),
    ],
)
async def test_an_entry_that_cannot_succeed_becomes_a_dead_letter_and_frees_its_key(
    bus, start, caplog, errors, reason
):
    first = await ask(bus, n=0)
    await ask(bus, n=1)
    start(failing(*errors))

    _, letter = await the_letter(bus)

    assert (letter.event, letter.reason, letter.attempts) == (first, reason, len(errors))
    assert await results(bus) == [1]
    assert "a secret" not in caplog.text


@pytest.mark.parametrize("fault", ["raises", "second output", "record"])
async def test_a_deciders_failure_leaves_no_trace_in_the_rest_of_its_run(bus, start, fault):
    def decide(state, event):
        if event.data.n != 2:
            return [done(event)]
        if fault == "raises":
            raise ValueError
        if fault == "record":
            state.put(LETTERS, "unwritable", object())
            return [done(event)]
        return [done(event), None]

    await ask_many(bus, "a", 5)
    start(Decider(QUEUE, decide))
    await the_letter(bus)

    assert await results(bus) == [0, 1, 3, 4]
    assert await bus.get(TALLY, "a") == 4


async def test_a_dead_letter_can_be_retried_each_time_that_it_fails(bus, start):
    await ask(bus)
    worker = failing(Hopeless("No."), Hopeless("Still no."))
    for _ in range(2):
        replica = start(worker)
        name, _ = await the_letter(bus)
        # Or it could fail again between the two retries, and the second would settle a new letter.
        replica.stop.set()
        await replica.task
        # The slower of the two may find it gone.
        retries = (dead_letters.settle(bus, name, who, retry=True) for who in ("ana", "bo"))
        await asyncio.gather(*retries, return_exceptions=True)
    start(worker)
    await until(lambda: is_idle(bus))

    assert await results(bus) == [0]
    assert len(await logged(bus, WorkRetried)) == 2
    assert await bus.all(LETTERS) == {}
    assert (await replay.verify(bus)).differing == {}


async def test_a_dropped_letter_is_gone(bus, start):
    await ask(bus)
    start(failing(Hopeless("No.")))
    name, _ = await the_letter(bus)

    await dead_letters.settle(bus, name, "ana", retry=False)

    assert await is_idle(bus)
    assert await results(bus) == []
    with pytest.raises(FleetError, match="no dead letter"):
        await dead_letters.settle(bus, name, "ana", retry=True)


async def test_an_entry_that_kills_every_worker_becomes_a_dead_letter(bus, start):
    await ask(bus)
    doomed = Queue(bus, QUEUE, lease_ms=0)
    await doomed.read(1, None)
    for _ in range(MAX_ABANDONED):
        await doomed.claim(1)
    start(DECIDER, lease_ms=SHORT_LEASE_MS)

    _, letter = await the_letter(bus)

    assert "none finished" in letter.reason


@pytest.mark.parametrize("json", ["{", "[]", '{"v":"two"}', '{"data":{}}'])
async def test_a_damaged_event_becomes_a_dead_letter(bus, start, json):
    await enqueue(bus, Asked.type, json)
    start(DECIDER)

    name, letter = await the_letter(bus)

    assert "is damaged" in letter.reason
    await dead_letters.settle(bus, name, "ana", retry=False)


async def test_a_damaged_view_holds_work_back_until_it_is_rebuilt(bus, start, caplog):
    await bus.redis.hset(bus.keys.view(TALLY.name), "a", "damage")
    await ask(bus)
    start(DECIDER, lease_ms=SHORT_LEASE_MS)
    await until(lambda: "replay --verify" in caplog.text)

    await replay.rebuild(bus)

    assert await until(lambda: results(bus)) == [0]


async def test_a_damaged_count_loses_no_work_of_its_batch(redis_url):
    counts, stop = Tally("counts"), asyncio.Event()
    views = [View((Done,), lambda state, _: state.add(counts, "all", 1))]
    async with Bus.at(redis_url, WIRING, views) as bus, asyncio.TaskGroup() as tasks:
        await bus.redis.hset(bus.keys.view(counts.name), "all", "damage")
        await ask_many(bus, "abc", 2)
        tasks.create_task(serve(bus, [DECIDER], stop))
        await until(lambda: is_idle(bus))
        stop.set()

        assert [await results(bus, key) for key in "abc"] == [[0, 1]] * 3
        await replay.rebuild(bus)
        assert await bus.get(counts, "all") == 6


@pytest.mark.parametrize("worker", [DECIDER, Doer(QUEUE, finish, slots=1)], ids=["decider", "doer"])
@pytest.mark.parametrize(
    ("event_type", "json"),
    [
        ("job.unheard_of", "{}"),
        (Asked.type, f'{{"v":{FORMAT + 1}}}'),
        (Asked.type, encode(asked()).decode().replace(f'"v":{FORMAT}', f'"v":{FORMAT + 1}')),
    ],
    ids=["type", "shape", "version"],
)
async def test_a_newer_event_stops_the_worker_and_waits_for_a_newer_one(bus, worker, event_type, json):
    await enqueue(bus, event_type, json)

    for _ in range(3):
        with pytest.raises(NewerFormat):
            await asyncio.wait_for(serve(bus, [worker], asyncio.Event()), 10)

    (delivery,) = await Queue(bus, QUEUE).claim(1)
    assert (delivery.run[0].event.json, delivery.abandoned) == (json, 0)
    assert await bus.log.size() == 1


async def test_newer_data_is_not_opened(bus, redis_url):
    await bus.redis.set(bus.keys.format, FORMAT + 1)

    with pytest.raises(NewerFormat):
        await Bus.at(redis_url, WIRING).__aenter__()
