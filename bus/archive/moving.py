"""Moves history out of Redis. Each thing is on disk, synced and read back before Redis lets go of it."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from bus.archive import files
from bus.archive.access import require
from bus.archive.catalog import Catalog, numbers_of, sortable, stem
from bus.archive.lapsing import lapsed
from bus.connection import Script, lua
from bus.core import Bus
from bus.log import PAGE, stored_of
from schemas.envelope import position

FILE_EVENTS = 10_000
SMALL_TABLE = 256
"""A table of no more records than this stays in Redis whole."""

Stays = Callable[[str], bool]
"""Whether the table of this name must stay in Redis, however large it grows."""


async def move(bus: Bus, stays: Stays, *, before_ms: int, most: int | None = None) -> int:
    """Archives the events older than a time, and the records unchanged since. Returns how many events."""
    async with bus.archive.held() as catalog:
        if not (oldest := await bus.log.oldest()) or (not catalog and position(oldest)[0] >= before_ms):
            return 0
        mover = _Mover(bus, catalog or await bus.archive.begin())
        start = (await bus.archive.extent()).events
        await mover.let_go()
        # The last event stays, so that Redis always knows where the log ends.
        left = await bus.redis.xlen(bus.keys.log) - 1
        left = left if most is None else min(left, most)
        while left > 0 and (sealed := await mover.seal(before_ms, min(left, FILE_EVENTS))):
            await mover.let_go()
            left -= sealed
        await mover.spill_tables(stays)
        return (await bus.archive.extent()).events - start


async def finish_moving(bus: Bus, catalog: Catalog) -> None:
    """After a crash, some events may be both in a file and in Redis. The archive must be held."""
    await _Mover(bus, catalog).let_go()


class _Mover:
    def __init__(self, bus: Bus, catalog: Catalog) -> None:
        self._bus, self._redis, self._keys, self._catalog = bus, bus.redis, bus.keys, catalog
        self._unlist: Script = bus.redis.register_script(lua("unlist", "filter", "order"))
        self._trim: Script = bus.redis.register_script(lua("trim"))
        self._evict: Script = bus.redis.register_script(lua("evict"))

    async def seal(self, before_ms: int, most: int) -> int:
        catalog, count = self._catalog, 0
        last, number = catalog.through(), max((numbers_of(file)[0] for file in catalog.files()), default=0)
        with files.Draft(catalog.folder, stem(number + 1)) as draft:
            while count < most and before_ms > 0:
                size = min(PAGE, most - count)
                entries = await self._redis.xrange(self._keys.log, f"({last}", str(before_ms - 1), size)
                if not (page := stored_of(entries)):
                    break
                draft.write(map(files.line_of, page))
                last, count = page[-1].id, count + len(page)
            if count:
                # A failover must not take back what the archive holds.
                await self._bus.server.replicated(self._keys.log, last)
                draft.seal()
        await catalog.catch_up(self._bus.archive.lister)
        return count

    async def let_go(self) -> None:
        """Drops from Redis what the files hold. The log goes last, so after a crash this starts again."""
        catalog, keys = self._catalog, self._keys
        through = catalog.through()
        if position(through) <= position((await self._bus.archive.extent()).through):
            return
        last = "-"
        while page := stored_of(await self._redis.xrange(keys.log, last, through, PAGE)):
            listings = {key for stored in page for key in self._bus.archive.lister(stored)}
            await self._unlist([keys.archived, *listings], [through])
            last = f"({page[-1].id}"
        milliseconds, sequence = position(through)
        arguments = [catalog.folder.name, through, catalog.count(), f"{milliseconds}-{sequence + 1}"]
        await self._trim([keys.archive, keys.log], arguments)

    async def spill_tables(self, stays: Stays) -> None:
        require(self._catalog, await self._bus.archive.extent())
        spilled = set(await self._redis.hkeys(self._keys.spilled))
        for key in spilled:
            await self._forget_deleted(str(key))
        has_lapsed = await lapsed(self._bus)
        for kind in ("hash", "zset"):
            async for key, size in self._tables(kind):
                if kind == "hash" and has_lapsed(key):
                    await self._redis.unlink(key)
                elif (key in spilled or size > SMALL_TABLE) and not stays(key.removeprefix(self._keys.views)):
                    await self._spill(key, kind)

    async def _tables(self, kind: str) -> AsyncIterator[tuple[str, int]]:
        """Each one's key and size. Most are small, so a round trip for each would be most of the work."""
        cursor: Any = 0
        while True:
            cursor, keys = await self._redis.scan(cursor, f"{self._keys.views}*", 1000, kind)
            sizes = await self._bus.records.each("HLEN" if kind == "hash" else "ZCARD", map(str, keys))
            for key, size in zip(keys, sizes, strict=True):
                yield str(key), size
            if not cursor:
                return

    async def _forget_deleted(self, key: str) -> None:
        gone, db = self._keys.gone(key), self._catalog.db
        fields: Any
        for _ in range(0, await self._redis.scard(gone), PAGE):
            fields = await self._redis.srandmember(gone, PAGE)
            with db:
                db.executemany("DELETE FROM records WHERE key = ? AND field = ?", ((key, f) for f in fields))
            await self._hand_over()
            await self._redis.srem(gone, *fields)

    async def _spill(self, key: str, kind: str) -> None:
        """A record is copied, and leaves once the log has been archived up to the time of that copy."""
        async for page in self._bus.records.pages(key, kind):
            # Counts are added to with no read, so they must stay where they are.
            if kind == "hash" and any(value.lstrip("-").isdigit() for value in page.values()):
                return
            # From now on deletions are noted. One may have come since this page was read.
            await self._bus.archive.note(self._keys.spilled, "HSETNX", key, "-inf")
            break
        newest, oldest = (await self._bus.log.latest(1))[0].id, await self._bus.log.oldest()
        async for page in self._bus.records.pages(key, kind):
            if kind == "hash":
                await self._bus.archive.mark([f"{key}\n{field}" for field in page])
            if idle := self._copy(key, kind, page, sortable(newest), sortable(oldest or newest)):
                await self._hand_over()
                keys = [self._keys.spilled, key, self._keys.gone(key)]
                await self._evict(keys, [kind, *(each for field in idle for each in (field, page[field]))])

    def _copy(self, key: str, kind: str, page: dict[str, str], now: str, horizon: str) -> list[str]:
        db = self._catalog.db
        with db:
            db.executemany(
                """INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, field)
                DO UPDATE SET value = excluded.value, since = excluded.since WHERE value != excluded.value""",
                ((key, field, kind, value, now) for field, value in page.items()),
            )
        query = "SELECT 1 FROM records WHERE key = ? AND field = ? AND since <= ?"
        return [field for field in page if db.execute(query, (key, field, horizon)).fetchone()]

    async def _hand_over(self) -> None:
        self._catalog.stamp += 1
        await self._bus.archive.note(self._keys.archive, "HSET", "stamp", self._catalog.stamp)
