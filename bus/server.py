"""What the server's own state means for new work: its replicas, its memory and its settings."""

import time
from typing import Any

from redis import exceptions
from redis.asyncio import Redis

from bus.connection import lua
from bus.keys import Keys
from schemas.envelope import START, position

FULL_AT = 0.85
"""The share of `maxmemory` past which new work is refused. The rest is for accepted work to finish in."""

_FRESH_S = 0.25
_WAIT_MS = 1000


class Server:
    def __init__(self, redis: Redis, blocking: Redis, keys: Keys) -> None:
        self._redis, self._blocking, self._keys = redis, blocking, keys
        self._info: dict[str, Any] = {}
        self._stale_at = 0.0

    async def check_room(self) -> None:
        used, limit = await self.memory()
        if limit and used > FULL_AT * limit:
            raise exceptions.OutOfMemoryError("Redis is nearly full")

    async def memory(self) -> tuple[int, int]:
        """The bytes in use, and the limit: 0 if there is none."""
        info = await self._facts()
        return info["used_memory"] - info.get("mem_not_counted_for_evict", 0), info.get("maxmemory", 0)

    async def replicated(self, stream: str, entry_id: str) -> None:
        """Returns once a replica has this entry, if there is a replica. Otherwise it is an outage."""
        replicas = (each for name, each in (await self._facts()).items() if name.startswith("slave"))
        if not any(isinstance(replica, dict) and replica.get("state") == "online" for replica in replicas):
            return
        # WAIT covers only its own connection's writes, and so all that came before one. The entry is looked
        # up too, since this may be a new primary that never had it.
        pipeline = self._blocking.pipeline(transaction=False)
        pipeline.eval(lua("note"), 1, self._keys.barrier, "INCR")
        pipeline.xrange(stream, entry_id, entry_id)
        pipeline.hget(self._keys.archive, "through")
        pipeline.wait(1, _WAIT_MS)
        _, found, through, confirmed = await pipeline.execute()
        found = found or (stream == self._keys.log and position(entry_id) <= position(through or START))
        if not (found and confirmed):
            raise exceptions.ConnectionError("no replica has confirmed the write")

    async def _facts(self) -> dict[str, Any]:
        if time.monotonic() > self._stale_at or not self._info:
            # Set first, so that a burst of callers asks once.
            self._stale_at = time.monotonic() + _FRESH_S
            self._info = await self._redis.info("replication", "memory")
        return self._info


async def risks(redis: Redis) -> list[str]:
    """The ways in which this server's settings can lose data."""
    safe = {
        "appendonly": ("yes", "a restart loses everything since its last snapshot"),
        "appendfsync": ("always", "a power cut loses the last seconds of accepted work"),
        "maxmemory-policy": ("noeviction", "it deletes data when its memory is full"),
    }
    try:
        found = await redis.config_get(*safe)
    except exceptions.ResponseError:
        wanted = ", ".join(f"{name} {value}" for name, (value, _) in safe.items())
        return [f"This Redis hides its settings. It can lose data unless it runs with {wanted}."]
    return [
        f"This Redis can lose data: with {name} {found.get(name)}, {harm}. Set {name} {value}."
        for name, (value, harm) in safe.items()
        if found.get(name) != value
    ]
