"""A toy whose records are written, rewritten and deleted, with no worker."""

import itertools
from contextlib import asynccontextmanager

from bus.archive.moving import move
from bus.core import Bus
from bus.views import Index, Table, Tally, View
from schemas.envelope import Event
from tests.bus.toys import WIRING, Done

NOTES, ORDER, WRITES = Table("notes", str), Index("order"), Tally("writes")
KEYS = "abcdef"
_once = itertools.count()


def _evolve(state, event):
    data = event.data
    state.put(NOTES, data.key, data.text)
    state.put(ORDER, data.key, data.text and data.n)
    state.add(WRITES, data.key, 1)


def ledger_bus(url, root=None):
    bus = Bus.at(url, WIRING, [View((Done,), _evolve)])
    bus.archive.root = root
    return bus


@asynccontextmanager
async def fresh(url, root):
    async with ledger_bus(url, root) as bus:
        await bus.redis.flushall()
        yield bus


async def write(bus, key, text):
    """None deletes."""
    n = next(_once) + 1
    return await bus.publish(Event(Done(key=key, n=n, text=text), f"trail-{key}", "ana"), once=str(n))


async def fill(bus, text="note"):
    return [await write(bus, key, f"{text} {key}") for key in KEYS]


async def archive(bus, most=None):
    return await move(bus, lambda _: False, before_ms=await bus.now() + 1, most=most)


async def everything(bus):
    """All that a reader can see."""
    log = [each async for page in bus.log.scan() for each in page]
    return {
        "log": log,
        "by id": await bus.log.stored(each.id for each in reversed(log)),
        "latest": [await bus.log.latest(count) for count in (1, 4, 1000)],
        "size": await bus.log.size(),
        "trails": [await bus.log.trail(f"trail-{key}") for key in KEYS],
        "slices": [await bus.log.ids("results:a", *ends) for ends in ((0, -1), (-2, -1), (1, 2), (0, 0))],
        "notes": [await bus.get(NOTES, key) for key in KEYS],
        "tables": [await bus.all(NOTES), await bus.all(WRITES)],
        "order": [await bus.highest([ORDER], None, count) for count in (1, 2, 100)],
    }
