"""Fires due timers. Any number of replicas may try; the commit lets one succeed."""

import asyncio
import logging
from typing import Any

from bus.client import LONGEST_BLOCK_S
from bus.codec import NewerFormat, Stored
from bus.connection import is_outage, persist
from bus.core import Bus
from bus.sharing import BATCH
from bus.step import Step

# Redis times out a blocked command on its 100 ms tick, so the last stretch is slept here.
_LAST_STRETCH_S = 0.15
_DAMAGED_DELAY_MS = 30_000

logger = logging.getLogger(__name__)


async def fire_timers(bus: Bus) -> None:
    while True:
        await persist(lambda: _fire_or_wait(bus))


async def _fire_or_wait(bus: Bus) -> None:
    now = await bus.now()
    soonest: Any = await bus.redis.zrange(bus.keys.timers, 0, BATCH - 1, withscores=True)
    if due := [name for name, time in soonest if time <= now]:
        actions: Any = await bus.redis.hmget(bus.keys.timer_actions, due)
        await _fire(bus, [(name, action or "") for name, action in zip(due, actions, strict=True)])
        return
    wait = min((soonest[0][1] - now) / 1000, LONGEST_BLOCK_S) if soonest else LONGEST_BLOCK_S
    if wait > _LAST_STRETCH_S + 0.01:
        # The commit rings the bell when it sets a timer that comes before all the others.
        await bus.blocking.blpop([bus.keys.timer_bell], wait - _LAST_STRETCH_S)
    else:
        await asyncio.sleep(min(wait, 0.05))


async def _fire(bus: Bus, timers: list[tuple[str, str]]) -> None:
    try:
        await bus.commit([await _firing(bus, name, action) for name, action in timers])
    except Exception as error:
        if isinstance(error, NewerFormat) or is_outage(error):
            raise
        if len(timers) > 1:
            for timer in timers:
                await _fire(bus, [timer])
            return
        # Every worker fires timers, so a damaged one must stop neither them nor the other timers.
        ((name, action),) = timers
        logger.error("Timer %s cannot fire (%s). Run: fleetbus replay --verify", name, type(error).__name__)
        await bus.commit([bus.step().due(name, action).delay(name, action, _DAMAGED_DELAY_MS)])


async def _firing(bus: Bus, name: str, action: str) -> Step:
    if not action:
        return bus.step().due(name, action)
    kind, target, payload = action.split("\n", 2)
    if kind == "resume":
        return bus.step().due(name, action).resume(target, payload)
    event = bus.log.decode(Stored("", target, payload))
    return await bus.read(lambda state: bus.step().due(name, action).emit([event], state))
