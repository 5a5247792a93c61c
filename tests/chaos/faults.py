"""What goes wrong. Each fault heals by itself, and faults with different targets overlap."""

import asyncio
import os
import random
import signal
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import cycle, islice

from tests.chaos.fleet import RELAYS, REPLICAS, ended
from tests.standins.model import Drop, Overloaded, RateLimited
from tests.standins.webhook import DISCONNECT

AT_ONCE = 3


async def kill(fleet, name, chance):
    fleet.processes[name].kill()
    await asyncio.sleep(0.1)


async def stop(fleet, name, chance):
    fleet.processes[name].terminate()
    await asyncio.sleep(0.1)


async def pause(fleet, name, chance):
    await _pause(fleet, name, chance.uniform(0.1, 0.7))


async def pause_past_lease(fleet, name, chance):
    await _pause(fleet, name, chance.uniform(1.3, 1.8))


async def _pause(fleet, name, leases):
    pid = fleet.processes[name].pid
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
        try:
            await asyncio.sleep(leases * fleet.options.lease_ms / 1000)
        finally:
            os.kill(pid, signal.SIGCONT)


async def kill_redis(fleet, _, chance):
    fleet.redis.kill()
    await asyncio.sleep(chance.uniform(0, 0.5))
    await asyncio.to_thread(fleet.redis.start)


async def fill_redis(fleet, _, chance):
    """Its limit comes down to what it holds: past the limit, or only past the mark for new work."""
    client, fullness = fleet.redis.client, chance.choice((0.9, 1, 2))
    used = (await asyncio.to_thread(client.info, "memory"))["used_memory"]
    await asyncio.to_thread(client.config_set, "maxmemory", int(used / fullness))
    await _for_a_while(fleet, chance, 0.6)
    await asyncio.to_thread(client.config_set, "maxmemory", 0)


async def cut(fleet, name, chance):
    fleet.relays[name].cut()
    await _for_a_while(fleet, chance, 1.5)
    fleet.relays[name].heal()


async def delay(fleet, name, chance):
    fleet.relays[name].delay_s = chance.choice((0.01, 0.1, 1.3)) * fleet.options.lease_ms / 1000
    await _for_a_while(fleet, chance, 1)
    fleet.relays[name].heal()


async def lose_replies(fleet, name, chance):
    """It is counted and not timed, so that a slow machine loses as many."""
    relay = fleet.relays[name]
    relay.loss, enough = chance.uniform(0.1, 0.4), relay.lost + chance.randint(8, 24)
    with suppress(TimeoutError):
        async with asyncio.timeout(3 * fleet.options.lease_ms / 1000):
            while relay.lost < enough:
                await asyncio.sleep(0.02)
    relay.heal()


async def spoil_calls(fleet, name, chance):
    outside = fleet.outside
    match name:
        case "model":
            outside.model_faults += chance.choices((Drop(), Overloaded(), RateLimited(0.2)), k=4)
        case "youtrack":
            outside.youtrack.faults += chance.choices(("drop_before", "drop_after", "502_after"), k=3)
        case "webhook":
            outside.webhooks.faults["tech"] += [chance.choice((DISCONNECT, 500))]
        case "chat":
            outside.chat.fail("post", "lost", times=3)
            outside.chat.fail("any", chance.choice(("dropped", "429", "5xx")), times=2, after_s=1)


async def drop_sockets(fleet, _, chance):
    fleet.outside.chat.drop_sockets()


async def change_charter(fleet, _, chance):
    await fleet.change_charter()


async def kill_archiving(fleet, _, chance):
    """All history is moved at once, by a command that may not live to finish."""
    with suppress(TimeoutError):
        async with asyncio.timeout(chance.uniform(0.1, 3)):
            await ended(fleet.spawn("archive", "archive", "run", "--older-than", "0"))


async def _for_a_while(fleet, chance, most_leases):
    await asyncio.sleep(chance.uniform(0.2, 1) * most_leases * fleet.options.lease_ms / 1000)


TARGETS = {
    kill: REPLICAS,
    stop: REPLICAS,
    pause: REPLICAS,
    pause_past_lease: REPLICAS,
    kill_redis: ["redis"],
    fill_redis: ["redis"],
    cut: RELAYS,
    delay: RELAYS,
    lose_replies: RELAYS,
    spoil_calls: ["model", "youtrack", "webhook", "chat"],
    drop_sockets: ["chat"],
    change_charter: ["charter"],
    kill_archiving: ["archive"],
}
KINDS = {fault.__name__: fault for fault in TARGETS}


def plan(count, chance, only=()):
    """Every kind comes once before any comes again, and so does each of its targets."""
    kinds = [KINDS[name] for name in only or KINDS]
    targets = {fault: cycle(chance.sample(TARGETS[fault], len(TARGETS[fault]))) for fault in kinds}
    rounds = (fault for _ in range(count) for fault in chance.sample(kinds, len(kinds)))
    return [(fault, next(targets[fault]), chance.getrandbits(32)) for fault in islice(rounds, count)]


class Faults:
    def __init__(self, fleet, note):
        self._fleet, self._note = fleet, note
        self._room, self._targets = asyncio.Semaphore(AT_ONCE), defaultdict(asyncio.Lock)
        self.done = Counter()

    async def begin(self, tasks, fault, target, seed):
        await self._room.acquire()
        tasks.create_task(self._inflict(fault, target, random.Random(seed)))

    async def _inflict(self, fault, target, chance):
        async with self._targets[target]:
            self._note(f"{fault.__name__} {target}")
            await fault(self._fleet, target, chance)
            self._note(f"{fault.__name__} {target} is over")
        self.done[fault.__name__] += 1
        self._room.release()
