"""Replicas are played by hand, one move at a time, in whatever order hypothesis finds."""

import asyncio
from collections import Counter

from hypothesis import example, given, settings
from hypothesis import strategies as st

from bus import replay
from bus.core import Bus
from bus.metrics import QueueMetrics
from bus.queue import Queue
from bus.settling import Settler
from tests.bus.toys import DECIDER, QUEUE, TALLY, VIEWS, WIRING, ask, is_idle, results

KEYS = "abc"


class Replica:
    def __init__(self, bus):
        # With no lease at all, a claim steals whatever another replica is working on.
        self.bus, self.queue = bus, Queue(bus, QUEUE, lease_ms=0)
        self.taken, self.steps = [], []

    async def read(self):
        self.taken = await self.queue.read(2, None) or self.taken

    async def steal(self):
        self.taken = await self.queue.claim(2) or self.taken

    async def decide(self):
        if self.taken:
            for delivery in self.taken:
                delivery.abandoned = 0  # so that no number of thefts makes a dead letter
            await self.queue.extend_runs(self.taken)
            self.steps = await Settler(self.bus, QUEUE, QueueMetrics(QUEUE)).decide(DECIDER, self.taken)

    async def commit(self):
        """The steps are kept, as after a lost reply, so the next commit repeats them."""
        await self.bus.commit(self.steps)

    async def crash(self):
        self.__init__(self.bus)

    async def work(self):
        await self.read()
        await self.decide()
        await self.commit()

    async def rob(self):
        await self.steal()
        await self.decide()
        await self.commit()


MOVES = st.tuples(
    st.integers(0, 2),
    st.sampled_from(["ask", "ask again", "read", "steal", "decide", "commit", "crash", "work", "rob"]),
)


async def play(url, waiting, moves):
    async with Bus.at(url, WIRING, VIEWS) as bus:
        replicas, asked = [Replica(bus) for _ in range(3)], Counter()
        for who, move in [*((who, "ask") for who in waiting), *moves]:
            if move.startswith("ask"):
                key = KEYS[who]
                asked[key] += move == "ask" or not asked[key]
                await ask(bus, key, asked[key] - 1)
            else:
                await getattr(replicas[who], move)()

        survivor = Replica(bus)
        for _ in range(asked.total()):
            if not await is_idle(bus):
                await survivor.rob()
                await survivor.work()
        for straggler in replicas:
            await straggler.decide()
            await straggler.commit()

        for key in KEYS:
            assert await results(bus, key) == list(range(asked[key]))
        assert await bus.all(TALLY) == asked
        assert await is_idle(bus)
        assert await replay.verify(bus) == replay.Report(2 * asked.total(), {})


@settings(max_examples=50)
@given(waiting=st.lists(st.integers(0, 2), min_size=1, max_size=8), moves=st.lists(MOVES, min_size=8))
@example(waiting=[0, 0], moves=[(0, "read"), (0, "decide"), (1, "rob"), (0, "commit")])
def test_any_interleaving_gives_each_result_once_in_key_order(shared_redis, waiting, moves):
    shared_redis.client.flushall()
    asyncio.run(play(shared_redis.url, waiting, moves))
