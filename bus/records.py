"""Reading the views' records. Redis's wins; failing that, the archive's, unless it has been deleted."""

from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any

from pydantic_core import to_json
from redis.asyncio import Redis

from bus.archive.access import Archive
from bus.connection import Script, lua
from bus.keys import Keys
from bus.log import ASK_THE_ARCHIVE, PAGE
from bus.sharing import Shared
from bus.views import Cell, Index, Table


def score_text(score: Any) -> str:
    return f"{float(score):.17g}"


class Records:
    def __init__(self, redis: Redis, keys: Keys, archive: Archive) -> None:
        self._redis, self._keys, self._archive = redis, keys, archive
        self._lookup: Script = redis.register_script(lua("lookup", "filter"))
        self._each: Script = redis.register_script(lua("each"))
        self._together = Shared(self._look_up)

    async def cells(self, cells: Iterable[Cell]) -> dict[Cell, str | None]:
        if not (wanted := list(cells)):
            return {}
        found: dict[Cell, str | None] = {}
        doubtful: dict[Table[Any], list[str]] = {}
        for cell, answer in zip(wanted, await self._together(wanted), strict=True):
            found[cell] = answer if isinstance(answer, str) else None
            if answer == ASK_THE_ARCHIVE:
                doubtful.setdefault(cell[0], []).append(cell[1])
        for table, fields in doubtful.items():
            old = await self._archive.ask("records", self._keys.view(table.name), fields)
            found |= {(table, field): stored for field, stored in old.items()}
        return found

    async def each(self, command: str, keys: Iterable[str], *arguments: str | int) -> list[Any]:
        """One command on each key in Redis. One reply costs the client far less than a pipeline's many."""
        keys = list(keys)
        return list(await self._each(keys, [command, *arguments])) if keys else []

    async def table(self, table: Table[Any]) -> dict[str, str]:
        key = self._keys.view(table.name)
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.hgetall(key)
        pipeline.smembers(self._keys.gone(key))
        pipeline.hexists(self._keys.spilled, key)
        recent, gone, has_spilled = await pipeline.execute()
        old = await self._archive.ask("table", key) if has_spilled else {}
        return {field: value for field, value in old.items() if field not in gone} | dict(recent)

    async def highest(self, indexes: Sequence[Index], below: int | None, count: int) -> list[tuple[str, int]]:
        if not (keys := [self._keys.view(index.name) for index in indexes]):
            return []
        pipeline = self._redis.pipeline(transaction=False)
        for key in keys:
            pipeline.zrevrangebyscore(key, "+inf" if below is None else f"({below}", "-inf", 0, count, True)
        pipeline.hmget(self._keys.spilled, keys)
        *pages, peaks = await pipeline.execute()
        top = _top({member: int(number) for page in pages for member, number in page}, count)
        for key, peak in zip(keys, peaks, strict=True):
            if peak and float(peak) > (top[-1][1] if len(top) == count else float("-inf")):
                top = _top(await self._old_members(key, below, count) | dict(top), count)
        return top

    async def sizes(self, indexes: Sequence[Index]) -> list[int]:
        if not (keys := [self._keys.view(index.name) for index in indexes]):
            return []
        pipeline = self._redis.pipeline(transaction=False)
        for key in keys:
            pipeline.zcard(key)
        pipeline.hmget(self._keys.spilled, keys)
        *sizes, peaks = await pipeline.execute()
        for at, (key, peak) in enumerate(zip(keys, peaks, strict=True)):
            if peak not in (None, "-inf"):
                recent = await self._redis.zrange(key, 0, -1)
                known = {*recent, *await self._redis.smembers(self._keys.gone(key))}
                sizes[at] = len(recent) + await self._archive.ask("others", key, list(known))
        return sizes

    async def pages(self, key: str, kind: str) -> AsyncIterator[dict[str, str]]:
        """What Redis holds of a table or an index."""
        cursor: Any = 0
        page: Any
        while True:
            if kind == "hash":
                cursor, page = await self._redis.hscan(key, cursor, count=PAGE)
            else:
                cursor, page = await self._redis.zscan(key, cursor, count=PAGE, score_cast_func=score_text)
            if page:
                yield dict(page)
            if not cursor:
                return

    async def _look_up(self, cells: list[Cell]) -> list[str | int]:
        keys = self._keys
        asked = [(key := keys.view(table.name), field, keys.gone(key)) for table, field in cells]
        named = {name for key, _, gone in asked for name in (key, gone)}
        return list(await self._lookup([keys.archived, keys.spilled, *named], [to_json(asked)]))

    async def _old_members(self, key: str, below: int | None, count: int) -> dict[str, int]:
        gone, asked = await self._redis.smembers(self._keys.gone(key)), count
        while old := await self._archive.ask("highest", key, below, asked):
            now = dict(zip(old, await self._redis.zmscore(key, list(old)), strict=True))
            valid = {name: n for name, n in old.items() if name not in gone and now[name] in (None, n)}
            if len(valid) >= count or len(old) < asked:
                return valid
            asked *= 2
        return {}


def _top(numbers: dict[str, int], count: int) -> list[tuple[str, int]]:
    return sorted(numbers.items(), key=lambda item: -item[1])[:count]
