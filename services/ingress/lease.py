"""Lets one replica at a time listen on an account."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from redis.asyncio.lock import Lock
from redis.exceptions import LockError, RedisError

from bus.core import Bus
from bus.queue import LEASE_MS
from services.platforms.errors import TryAgain
from services.views.notes import note_key

LEASE_S = LEASE_MS / 1000


@asynccontextmanager
async def leased(bus: Bus, account: str, while_waiting: Callable[[], None]) -> AsyncIterator[None]:
    """The body is cancelled when the lease may have run out, also if that happened during a pause."""
    lock = Lock(bus.redis, note_key(bus, f"listener:{account}"), timeout=LEASE_S, thread_local=False)
    clock = asyncio.get_running_loop().time
    while True:
        until = clock() + LEASE_S
        if await lock.acquire(blocking=False):
            break
        while_waiting()
        await asyncio.sleep(LEASE_S / 20)
    try:
        async with asyncio.timeout_at(until) as deadline:
            renewing = asyncio.create_task(_renew(lock, deadline))
            try:
                yield
            finally:
                renewing.cancel()
    except TimeoutError:
        raise TryAgain("Its lease has run out, so another replica may listen.", "lease") from None
    finally:
        with suppress(RedisError, TimeoutError):
            await asyncio.wait_for(lock.release(), 1)


async def _renew(lock: Lock, deadline: asyncio.Timeout) -> None:
    clock = asyncio.get_running_loop().time
    while True:
        await asyncio.sleep(LEASE_S / 5)
        until = clock() + LEASE_S
        try:
            await lock.reacquire()
        except LockError:
            until = clock()
        except RedisError:
            continue
        if not deadline.expired():
            deadline.reschedule(until)
