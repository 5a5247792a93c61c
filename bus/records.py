"""Reading the views' records. Redis's wins; failing that, the archive's, unless it has been deleted."""

from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any

from redis.asyncio import Redis

from bus.archive.access import Archive
from bus.connection import Script, lua
from bus.keys import Keys
from bus.log import PAGE
from bus.views import Cell, Index, Table

_ASK_THE_ARCHIVE = 1


def score_text(score: Any) -> str:
    return f"{float(score):.17g}"


class Records:
    def __init__(self, redis: Redis, keys: Keys, archive: Archive) -> None:
        self._redis, self._keys, self._archive = redis, keys, archive
        self._lookup: Script = redis.register_script(lua("lookup", "filter"))

    async def cells(self, cells: Iterable[Cell]) -> dict[Cell, str | None]:
        fields: dict[Table[Any], list[str]] = {}
        for table, field in cells:
            fields.setdefault(table, []).append(field)
        if not (keys := [self._keys.view(table.name) for table in fields]):
            return {}
        pipeline = self._redis.pipeline(transaction=False)
        for key, names in zip(keys, fields.values(), strict=True):
            pipeline.hmget(key, names)
        pipeline.hmget(self._keys.spilled, keys)
        *replies, spilled = await pipeline.execute()
        found: dict[Cell, str | None] = {}
        for table, key, values, has_spilled in zip(fields, keys, replies, spilled, strict=True):
            stored = dict(zip(fields[table], values, strict=True))
            if has_spilled and (absent := [name for name, value in stored.items() if value is None]):
                stored |= await self._old(key, absent)
            found |= {(table, name): value for name, value in stored.items()}
        return found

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

    async def _old(self, key: str, fields: list[str]) -> dict[str, str]:
        replies = await self._lookup([self._keys.archived, key, self._keys.gone(key)], fields)
        answers = dict(zip(fields, replies, strict=True))
        found = {field: answer for field, answer in answers.items() if isinstance(answer, str)}
        doubtful = [field for field, answer in answers.items() if answer == _ASK_THE_ARCHIVE]
        return found | (await self._archive.ask("records", key, doubtful) if doubtful else {})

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
