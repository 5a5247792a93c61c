"""Folds the log again, to check the views or to rebuild them. No handler runs, and nothing is sent."""

from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from pydantic_core import to_json

from bus.archive.access import require
from bus.archive.catalog import Catalog, sortable
from bus.archive.lapsing import lapsed
from bus.connection import Script, lua
from bus.core import Bus
from bus.log import PAGE, joined
from bus.scratch import Progress, Scratch
from schemas.envelope import START, position
from schemas.errors import FleetError

_REBUILD_TRIES = 50


@dataclass(frozen=True)
class Report:
    events: int
    differing: dict[str, list[str]]
    """The keys that disagree with the log, by the name of their view."""
    damaged: tuple[str, ...] = ()
    """The ids of the events that cannot be read, or that build on one. The views are made without them."""


class _Fault(NamedTuple):
    key: str
    field: str
    seen: str
    """What Redis held."""


async def verify(bus: Bus, progress: Progress = lambda _: None) -> Report:
    async with bus.archive.held() as catalog:
        if catalog:
            require(catalog, await bus.archive.extent())
        with closing(replay := _Replay(bus, catalog, progress)):
            await replay.suspect()
            return replay.report({fault.key async for faults in replay.faults() for fault in faults})


async def rebuild(bus: Bus, progress: Progress = lambda _: None) -> Report:
    async with bus.archive.held() as catalog:
        return await rebuild_held(bus, catalog, progress)


async def rebuild_held(bus: Bus, catalog: Catalog | None, progress: Progress = lambda _: None) -> Report:
    """Rewrites the records that differ. One that changes meanwhile is left, and looked at again."""
    with closing(replay := _Replay(bus, catalog, progress)):
        await replay.suspect()
        wrong = set[str]()
        if catalog:
            wrong = {fault.key async for faults in replay.faults() for fault in faults}
            await replay.refill(catalog)
        for _ in range(_REBUILD_TRIES):
            is_sound = True
            async for faults in replay.faults():
                await replay.repair(faults)
                wrong.update(fault.key for fault in faults)
                is_sound = False
            if is_sound:
                return replay.report(wrong)
    raise FleetError("The views change too fast to be rebuilt. Stop the workers and try again.", "conflict")


class _Replay:
    def __init__(self, bus: Bus, catalog: Catalog | None, progress: Progress) -> None:
        self._bus, self._keys, self._catalog = bus, bus.keys, catalog
        self._scratch = Scratch(bus, progress)
        self._db = self._scratch.db
        self._inspect: Script = bus.redis.register_script(lua("inspect", "cell"))
        self._repair: Script = bus.redis.register_script(lua("repair", "cell", "order"))

    def close(self) -> None:
        self._db.close()

    async def suspect(self) -> None:
        """Lists the cells that seem to differ. In a running fleet, most have only changed meanwhile."""
        await self._scratch.advance()
        if self._catalog:
            self._db.execute("ATTACH ? AS archive", (str(self._catalog.path),))
            self._db.executescript("""
                INSERT INTO found SELECT key, field, kind, value FROM archive.records;
                INSERT OR IGNORE INTO found
                SELECT key, '', 'list', group_concat(ids, ' ') FROM archive.listings GROUP BY key;
                DETACH archive;""")
        await self._read_redis()
        await self._scratch.advance()
        self._db.create_function("has_lapsed", 1, await lapsed(self._bus))
        self._db.executescript("""
            CREATE TABLE suspects AS
            SELECT key, field FROM expected AS one LEFT JOIN found AS other USING (key, field)
            WHERE one.value IS NOT other.value OR one.kind IS NOT other.kind
            UNION ALL
            SELECT key, field FROM found LEFT JOIN expected USING (key, field) WHERE expected.kind IS NULL;
            DELETE FROM suspects WHERE field != '' AND has_lapsed(key);
            DROP TABLE found;""")

    async def faults(self) -> AsyncIterator[list[_Fault]]:
        """Suspects are read at one moment with the log's end, so a running fleet is judged exactly."""
        done, query = 0, "SELECT rowid, key, field FROM suspects WHERE rowid > ? ORDER BY rowid LIMIT ?"
        while rows := self._db.execute(query, (done, PAGE)).fetchall():
            done, cells = rows[-1][0], [row[1:] for row in rows]
            keys = [each for key, _ in cells for each in (key, self._keys.gone(key))]
            last, *found = await self._inspect([self._keys.log, *keys], [field for _, field in cells])
            await self._scratch.advance(last)
            faults = [
                _Fault(key, field, value)
                for (key, field), (kind, value, is_gone) in zip(cells, found, strict=True)
                if kind not in ("none", self._kind(key))
                or self._as_read(key, field, value, is_gone) != self._scratch.value(key, field)
            ]
            if faults:
                yield faults

    async def repair(self, faults: list[_Fault]) -> None:
        through = position(self._catalog.through() if self._catalog else START)
        cells = []
        for key, field, seen in faults:
            kind, wanted = self._kind(key), self._scratch.value(key, field)
            if kind == "list":
                wanted = " ".join(each for each in wanted.split() if position(each) > through)
            cells.append((field, seen, kind, wanted))
        keys = [each for fault in faults for each in (fault.key, self._keys.gone(fault.key))]
        await self._repair(keys, [self._scratch.position, to_json(cells)])

    async def refill(self, catalog: Catalog) -> None:
        """Makes the archive's records and listings what the log says. Any later change is in Redis."""
        archive, db = self._bus.archive, catalog.db
        spilled = [str(key) for key in await self._bus.redis.hkeys(self._keys.spilled)]
        since, through = sortable(self._scratch.position), position(catalog.through())
        with db:
            db.execute("DELETE FROM records")
            for key in spilled:
                rows = self._db.execute("SELECT *, ? FROM expected WHERE key = ?", (since, key))
                db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", rows)
            for (key,) in self._db.execute("SELECT DISTINCT key FROM suspects WHERE field = ''"):
                ids = self._scratch.value(key, "").split() if self._kind(key) == "list" else []
                if (old := [each for each in ids if position(each) <= through]) != catalog.listing(key):
                    db.execute("DELETE FROM listings WHERE key = ?", (key,))
                    db.execute("INSERT INTO listings VALUES (?, 0, ?)", (key, " ".join(old)))
        names = db.execute("""SELECT key || char(10) || field FROM records WHERE kind = 'hash'
            UNION ALL SELECT DISTINCT key FROM listings""")
        while page := names.fetchmany(PAGE):
            await archive.mark([name for (name,) in page])
        for key in spilled:
            if not db.execute("SELECT 1 FROM records WHERE key = ?", (key,)).fetchone():
                # A table's name may hold an erased word.
                await archive.note(self._keys.spilled, "HDEL", key)
                await self._bus.redis.unlink(self._keys.gone(key))
            for peak in catalog.highest(key, None, 1).values():
                await archive.note(self._keys.spilled, "HSET", key, peak)
        catalog.stamp = max(catalog.stamp, (await archive.extent()).stamp) + 1
        await archive.note(self._keys.archive, "HSET", "stamp", catalog.stamp)

    def report(self, wrong: set[str]) -> Report:
        differing: dict[str, list[str]] = {}
        for key in sorted(wrong):
            differing.setdefault(key.removeprefix(self._keys.views).partition(":")[0], []).append(key)
        return Report(self._scratch.events, differing, tuple(self._scratch.damaged))

    async def _read_redis(self) -> None:
        redis, cursor = self._bus.redis, 0
        while True:
            cursor, keys = await redis.scan(cursor, f"{self._keys.views}*", 1000)
            _, *found = await self._inspect(
                [self._keys.log, *(each for key in keys for each in (key, self._keys.gone(str(key))))],
                [""] * len(keys),
            )
            for key, (kind, value, _) in zip(map(str, keys), found, strict=True):
                if kind in ("hash", "zset"):
                    async for page in self._bus.records.pages(key, kind):
                        rows = ((key, field, kind, value) for field, value in page.items())
                        self._db.executemany("REPLACE INTO found VALUES (?, ?, ?, ?)", rows)
                else:
                    row = (key, kind, self._as_read(key, "", value, False))
                    self._db.execute("REPLACE INTO found VALUES (?, '', ?, ?)", row)
            if not cursor:
                break
        for key in map(str, await redis.hkeys(self._keys.spilled)):
            async for field in redis.sscan_iter(self._keys.gone(key), count=PAGE):
                self._db.execute("DELETE FROM found WHERE key = ? AND field = ?", (key, field))
        self._db.commit()

    def _as_read(self, key: str, field: str, value: str, is_gone: bool) -> str:
        """What a reader gets, given what Redis holds."""
        if not self._catalog:
            return value
        if self._kind(key) == "list" and not field:
            return " ".join(joined(self._catalog.listing(key), value.split()))
        return value or ("" if is_gone else self._catalog.records(key, [field]).get(field, ""))

    def _kind(self, key: str) -> str:
        return self._scratch.kinds.get(key, "list")
