import asyncio

from bus.handlers import Decider
from bus.log import PAGE, START
from tests.bus.toys import DECIDER, QUEUE, Done, ask, ask_many, done, is_idle
from tests.support.waiting import until


async def test_a_trail_holds_its_own_events_in_order(bus, start):
    request = await ask(bus, "a")
    await ask(bus, "b")
    start(DECIDER)
    await until(lambda: is_idle(bus))

    first, second = await bus.log.trail("trail-a")

    assert (first.id, second.cause, second.data) == (request, request, Done(key="a", n=0))


async def test_an_event_that_crosses_trails_shows_in_both_with_its_cause(bus, start):
    await ask(bus)
    start(Decider(QUEUE, lambda _, event: [done(event, trail="other")]))
    await until(lambda: is_idle(bus))

    request, result = await bus.log.trail("other")

    assert (result.trail, result.via) == ("other", "trail-a")
    assert await bus.log.trail("trail-a") == [request, result]


async def test_followers_see_every_event_once_even_if_one_of_them_leaves(bus):
    async def follow(seen):
        async for stored in bus.log.follow(START):
            seen.append(bus.log.decode(stored).data.n)

    seen = []
    leaver, stayer = asyncio.create_task(follow([])), asyncio.create_task(follow(seen))
    await bus.now()
    leaver.cancel()
    await ask_many(bus, "a", PAGE + 1)
    await ask(bus, n=PAGE + 1)
    await until(lambda: len(seen) > PAGE + 1)
    stayer.cancel()

    assert seen == list(range(PAGE + 2))


async def test_an_outcome_is_found_whether_it_comes_later_or_came_before(bus, start):
    await ask(bus, "a")
    request = await ask(bus, "b")
    assert await bus.log.outcome(request, 0.02) is None

    start(DECIDER)

    for _ in range(2):
        assert (await bus.log.outcome(request, 10)).data == Done(key="b", n=0)
