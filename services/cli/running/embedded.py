"""The fleet's own Redis: durable, reachable only by this user, and never two on one home folder."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from redis.exceptions import RedisError

from bus.archive.access import try_lock
from bus.client import connect
from schemas.errors import FleetError
from services.cli.home import Home
from services.cli.running.child import Child
from services.cli.running.redis_program import redis_program
from services.cli.site import Site

_SETTINGS = {
    "port": "0",
    "unixsocketperm": "700",
    "appendonly": "yes",
    "appendfsync": "always",
    "maxmemory-policy": "noeviction",
    "save": "",
    # Plain commands open in any version, whereas a snapshot from a newer server does not.
    "aof-use-rdb-preamble": "no",
    # It would keep the start of an erased text.
    "slowlog-max-len": "0",
    "logfile": "redis.log",
}
_LOCK_PATIENCE_S = 3
_STOP_PATIENCE_S = 30


class EmbeddedRedis:
    def __init__(self, home: Home, program: Path, lock: int) -> None:
        self._home, self._program, self._lock = home, program, lock

    async def start(self) -> Child:
        """Returns once the server has loaded its data."""
        folder = self._home.private("redis")
        settings = _SETTINGS | {"dir": str(folder), "unixsocket": str(self._home.socket())}
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        # The server shares the lock, so the folder stays locked for as long as it can write there.
        server = await Child.start([str(self._program), *options], {"PATH": os.defpath}, [self._lock])
        while server.running:
            if await _answers(self._home):
                return server
            await asyncio.sleep(0.01)
        raise FleetError(f"Redis did not start. Its reason is in {folder / 'redis.log'}.", "unavailable")


@asynccontextmanager
async def embedded_redis(home: Home) -> AsyncIterator[EmbeddedRedis]:
    with (home.private("redis") / "lock").open("w") as lock:
        # The last fleet's server may still be on its way out.
        deadline = time.monotonic() + _LOCK_PATIENCE_S
        while not try_lock(lock.fileno()):
            if time.monotonic() > deadline:
                advice = "Stop it first, or set FLEETBUS_HOME to another folder"
                raise FleetError(f"A fleet is already running on {home.folder}. {advice}.", "conflict")
            await asyncio.sleep(0.05)
        yield EmbeddedRedis(home, await redis_program(), lock.fileno())


@asynccontextmanager
async def redis_for_a_while(site: Site, *, may_be_new: bool = False) -> AsyncIterator[None]:
    """For a command that also works on a stopped fleet: runs the embedded server if nothing else does."""
    async with AsyncExitStack() as stack:
        is_embedded = not site.settings.redis_url and (may_be_new or (site.home.folder / "redis").is_dir())
        if is_embedded and not await _answers(site.home):
            server = await (await stack.enter_async_context(embedded_redis(site.home))).start()
            stack.push_async_callback(server.stop, _STOP_PATIENCE_S)
        yield


async def _answers(home: Home) -> bool:
    async with connect(home.redis_url(), 1) as redis:
        try:
            return bool(await redis.ping())
        except RedisError:
            return False
