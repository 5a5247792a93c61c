"""Reading the log: by id, by listing, by trail, and as it grows."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Any

from redis.asyncio import Redis

from bus.archive.access import Archive, Question
from bus.client import LONGEST_BLOCK_S
from bus.codec import Decoder, Stored
from bus.connection import Script, lua, persist
from bus.keys import Keys
from bus.sharing import Shared
from bus.step import trail_listing
from schemas.envelope import START, AnyEvent, position

__all__ = ["PAGE", "START", "Log", "joined", "stored_of"]

PAGE = 500
ASK_THE_ARCHIVE = 1
"""A script's answer for what Redis lacks and the archive may hold."""
_ASKED_AT_ONCE = 100


def stored_of(entries: Any) -> list[Stored]:
    return [Stored(event_id, fields["type"], fields["json"]) for event_id, fields in entries]


class Log:
    """Redis is always read first. What it has let go of was in the archive by then, so nothing is missed."""

    def __init__(self, redis: Redis, blocking: Redis, keys: Keys, decode: Decoder, archive: Archive) -> None:
        self._redis, self._blocking, self._keys, self._archive = redis, blocking, keys, archive
        self.decode = decode
        self._read: Script = redis.register_script(lua("read", "order"))
        self._together = Shared(self._find)
        self._page: Script = redis.register_script(lua("page", "order"))
        self._listing: Script = redis.register_script(lua("listing", "filter"))
        self._reads: dict[str, asyncio.Task[list[Stored]]] = {}

    async def stored(self, ids: Iterable[str]) -> list[Stored]:
        wanted, by_id, old = list(ids), dict[str, Stored](), list[str]()
        for start in range(0, len(wanted), PAGE):
            asked = wanted[start : start + PAGE]
            for event_id, answer in zip(asked, await self._together(asked), strict=True):
                if isinstance(answer, str):
                    by_id[event_id] = Stored(event_id, *answer.split("\n", 1))
                elif answer == ASK_THE_ARCHIVE:
                    old.append(event_id)
        for start in range(0, len(old), _ASKED_AT_ONCE):
            page = await self._archived("events", old[start : start + _ASKED_AT_ONCE])
            by_id |= {each.id: each for each in page}
        return [by_id[each] for each in wanted if each in by_id]

    async def get(self, ids: Iterable[str]) -> list[AnyEvent]:
        return [self.decode(stored) for stored in await self.stored(ids)]

    async def ids(self, listing: str, start: int = 0, stop: int = -1) -> list[str]:
        key = self._keys.view(listing)
        is_partial, recent = await self._listing([self._keys.archived, key], [start, stop])
        if not is_partial:
            return list(recent)
        return joined(await self._archive.ask("listing", key), recent)[start : stop + 1 or None]

    async def listed(self, listing: str, start: int = 0, stop: int = -1) -> list[AnyEvent]:
        return await self.get(await self.ids(listing, start, stop))

    async def trail(self, trail: str) -> list[AnyEvent]:
        """Its events in order, with the causes that reached it from other trails."""
        events = await self.listed(trail_listing(trail))
        outside = {event.cause for event in events if event.cause} - {event.id for event in events}
        return sorted(events + await self.get(outside), key=lambda event: position(event.id))

    async def size(self) -> int:
        return (await self._archive.extent()).events + await self._redis.xlen(self._keys.log)

    async def oldest(self) -> str | None:
        """The id of the first event that Redis still holds."""
        return next((each.id for each in stored_of(await self._redis.xrange(self._keys.log, count=1))), None)

    async def latest(self, count: int) -> list[Stored]:
        found = stored_of(await self._redis.xrevrange(self._keys.log, count=count))[::-1]
        if 0 < len(found) < count and (await self._archive.extent()).events:
            while len(found) < count and (earlier := await self._archived("before", found[0].id)):
                found = earlier + found
        return found[-count:]

    async def scan(self, after: str = START, until: str = "+") -> AsyncIterator[list[Stored]]:
        while True:
            through, *flat = await self._page([self._keys.log, self._keys.archive], [after, until, PAGE])
            page = _threes(flat) if through == START else await self._archived("after", after)
            if through != START and until != "+":
                page = [each for each in page if position(each.id) <= position(until)]
            if not page:
                return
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

    async def _find(self, ids: list[str]) -> list[str | int]:
        return list(await self._read([self._keys.log, self._keys.archive], ids))

    async def _next_page(self, after: str) -> list[Stored]:
        async def read() -> list[Stored]:
            pipeline = self._blocking.pipeline(transaction=False)
            pipeline.xread({self._keys.log: after}, PAGE, LONGEST_BLOCK_S * 1000)
            pipeline.hget(self._keys.archive, "through")
            reply, through = await pipeline.execute()
            if through and position(after) < position(through):
                return await self._archived("after", after)
            return stored_of(reply[0][1]) if reply else []

        try:
            return await persist(read)
        finally:
            del self._reads[after]

    async def _archived(self, question: Question, *arguments: Any) -> list[Stored]:
        return list(map(Stored._make, await self._archive.ask(question, *arguments)))


def joined(archived: list[str], recent: list[str]) -> list[str]:
    """A listing's two parts, which overlap while it is being moved."""
    if not archived:
        return recent
    last = position(archived[-1])
    return archived + [each for each in recent if position(each) > last]


def _threes(flat: list[str]) -> list[Stored]:
    return list(map(Stored, flat[::3], flat[1::3], flat[2::3]))
