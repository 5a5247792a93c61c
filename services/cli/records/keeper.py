"""The archive worker: it moves history out of Redis, and reads it back for other machines."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from pydantic import BaseModel
from redis.exceptions import RedisError

from bus.archive.moving import move
from bus.connection import explain, is_outage
from bus.core import Bus
from bus.handlers import Worker
from schemas.envelope import position
from schemas.errors import FleetError
from schemas.events.handoffs import OPEN
from schemas.sections import milliseconds
from services.cli.records import erasure
from services.hosting import Host

LOOK_S = 1.0
LEAST_EVENTS = 500
"""Pressure leaves a shorter log alone: something else has filled the memory."""

_REST_S = 30
_PRESSED_AT = 0.5
# What is counted in place, or needed by work that is new and so must not wait for the archive.
_STAYING = re.compile(
    rf"(dead-letters|charter|tokens|toolkits|jobs|measures|memories|handoffs:(open|{'|'.join(OPEN)}))(:.*)?"
    r"|dialogues:(turns|queued|approvals)|adoption:(approvals|overdue|dead-letters).*|examples:[0-9a-f]{2}"
)

logger = logging.getLogger(__name__)


class Policy(BaseModel, frozen=True):
    """It is kept in Redis, so that it holds wherever the archive worker runs."""

    after: str = "30d"
    memory_mb: int = 512

    @classmethod
    async def of(cls, bus: Bus) -> "Policy":
        stored: Any = await bus.redis.hgetall(bus.keys.policy)
        return cls.model_validate(stored)

    async def save(self, bus: Bus) -> None:
        await bus.archive.note(bus.keys.policy, "HSET", "after", self.after, "memory_mb", self.memory_mb)


async def archive_older(bus: Bus, age_ms: int, most: int | None = None) -> int:
    before_ms = await bus.now() - age_ms + 1
    return await move(bus, lambda table: bool(_STAYING.fullmatch(table)), before_ms=before_ms, most=most)


async def make(host: Host) -> list[Worker]:
    await host.resources.enter_async_context(_keeping(host.bus))
    return []


@asynccontextmanager
async def _keeping(bus: Bus) -> AsyncIterator[None]:
    # An erasure that fails for want of room must not hold up the archiving that makes room.
    jobs = (bus.archive.answer, lambda: _archive_if_due(bus), lambda: erasure.finish(bus))
    tasks = [asyncio.create_task(_again_and_again(job)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _archive_if_due(bus: Bus) -> None:
    extent = await bus.archive.extent()
    # A replica on a machine without the folder has nothing to do.
    if (extent.id and not bus.archive.local(extent)) or not (oldest := await bus.log.oldest()):
        return
    policy, length = await Policy.of(bus), await bus.redis.xlen(bus.keys.log)
    age_ms, (used, limit) = milliseconds(policy.after), await bus.server.memory()
    is_pressed = used > policy.memory_mb * 2**20 or 0 < limit * _PRESSED_AT < used
    if is_pressed and length >= LEAST_EVENTS:
        await archive_older(bus, 0, most=length // 2)
    # A little late, so that a file holds more than one second's events.
    elif length > 1 and await bus.now() - position(oldest)[0] > age_ms * 31 / 30:
        await archive_older(bus, age_ms)


async def _again_and_again(job: Callable[[], Awaitable[object]]) -> None:
    """No fault here may stop the workers that share this process."""
    while True:
        try:
            await job()
        except Exception as error:
            if not is_outage(error):
                logger.error("The archive: %s", _sentence(error))
                await asyncio.sleep(_REST_S)
        await asyncio.sleep(LOOK_S)


def _sentence(error: Exception) -> str:
    if isinstance(error, RedisError):
        return str(explain(error))
    return str(error) if isinstance(error, FleetError) else f"{type(error).__name__} in the worker."
