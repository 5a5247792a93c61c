"""Reading the log: by id, by listing, by trail, and as it grows."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any

from redis.asyncio import Redis

from bus.codec import Decoder, Stored
from bus.connection import LONGEST_BLOCK_S, Script, lua, persist
from bus.keys import Keys
from bus.step import trail_listing
from schemas.envelope import AnyEvent, position

START = "0-0"
PAGE = 500


def _stored(entries: Any) -> list[Stored]:
    return [Stored(event_id, fields["type"], fields["json"]) for event_id, fields in entries]


class Log:
    def __init__(self, redis: Redis, blocking: Redis, keys: Keys, decode: Decoder) -> None:
        self._redis, self._blocking, self._keys = redis, blocking, keys
        self.decode = decode
        self._read: Script = redis.register_script(lua("read"))
        self._reads: dict[str, asyncio.Task[list[Stored]]] = {}

    async def stored(self, ids: Iterable[str]) -> list[Stored]:
        wanted, found = list(ids), []
        for start in range(0, len(wanted), PAGE):
            flat = await self._read([self._keys.log], wanted[start : start + PAGE])
            found += [Stored(*flat[at : at + 3]) for at in range(0, len(flat), 3)]
        return found

    async def get(self, ids: Iterable[str]) -> list[AnyEvent]:
        return [self.decode(stored) for stored in await self.stored(ids)]

    async def ids(self, listing: str, start: int = 0, stop: int = -1) -> list[str]:
        ids: Any = await self._redis.lrange(self._keys.view(listing), start, stop)
        return list(ids)

    async def listed(self, listing: str, start: int = 0, stop: int = -1) -> list[AnyEvent]:
        return await self.get(await self.ids(listing, start, stop))

    async def trail(self, trail: str) -> list[AnyEvent]:
        """Its events in order, with the causes that reached it from other trails."""
        events = await self.listed(trail_listing(trail))
        outside = {event.cause for event in events if event.cause} - {event.id for event in events}
        return sorted(events + await self.get(outside), key=lambda event: position(event.id))

    async def size(self) -> int:
        return await self._redis.xlen(self._keys.log)

    async def latest(self, count: int) -> list[Stored]:
        return _stored(await self._redis.xrevrange(self._keys.log, count=count))[::-1]

    async def scan(self, after: str = START, until: str = "+") -> AsyncIterator[list[Stored]]:
        while page := _stored(await self._redis.xrange(self._keys.log, f"({after}", until, count=PAGE)):
            yield page
            after = page[-1].id

    async def follow(self, after: str) -> AsyncIterator[Stored]:
        """Every later event, for ever. Followers at the same place share one read, and none has a buffer."""
        while True:
            if after not in self._reads:
                self._reads[after] = asyncio.create_task(self._next_page(after))
            for stored in await asyncio.shield(self._reads[after]):
                after = stored.id
                yield stored

    async def outcome(self, request: str, seconds: float) -> AnyEvent | None:
        """The first event that `request` causes, if it comes in time."""
        mark = f'"cause":"{request}"'
        try:
            async with asyncio.timeout(seconds):
                async for stored in self.follow(request):
                    if mark in stored.json and (event := self.decode(stored)).cause == request:
                        return event
        except TimeoutError:
            pass
        return None

    async def close(self) -> None:
        for read in (reads := list(self._reads.values())):
            read.cancel()
        await asyncio.gather(*reads, return_exceptions=True)

    async def _next_page(self, after: str) -> list[Stored]:
        try:
            reply: Any = await persist(
                lambda: self._blocking.xread({self._keys.log: after}, PAGE, LONGEST_BLOCK_S * 1000)
            )
            return _stored(reply[0][1]) if reply else []
        finally:
            del self._reads[after]
