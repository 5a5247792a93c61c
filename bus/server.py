"""What the server's own state means for new work: its replicas, and its memory."""

import time
from typing import Any

from redis import exceptions
from redis.asyncio import Redis

from bus.keys import Keys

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
        info = await self._facts()
        used = info["used_memory"] - info.get("mem_not_counted_for_evict", 0)
        if info.get("maxmemory") and used > FULL_AT * info["maxmemory"]:
            raise exceptions.OutOfMemoryError("Redis is nearly full")

    async def replicated(self, stream: str, entry_id: str) -> None:
        """Returns once a replica has this entry, if there is a replica. Otherwise it is an outage."""
        replicas = (each for name, each in (await self._facts()).items() if name.startswith("slave"))
        if not any(isinstance(replica, dict) and replica.get("state") == "online" for replica in replicas):
            return
        # WAIT covers only its own connection's writes, and so all that came before one. The entry is looked
        # up too, since this may be a new primary that never had it.
        pipeline = self._blocking.pipeline(transaction=False)
        pipeline.incr(self._keys.barrier)
        pipeline.xrange(stream, entry_id, entry_id)
        pipeline.wait(1, _WAIT_MS)
        _, found, confirmed = await pipeline.execute()
        if not (found and confirmed):
            raise exceptions.ConnectionError("no replica has confirmed the write")

    async def _facts(self) -> dict[str, Any]:
        if time.monotonic() > self._stale_at or not self._info:
            # Set first, so that a burst of callers asks once.
            self._stale_at = time.monotonic() + _FRESH_S
            self._info = await self._redis.info("replication", "memory")
        return self._info
