"""Reading many things at once."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from bus.core import Bus
from bus.views import Index, Table

R = TypeVar("R")


async def sizes(bus: Bus, tables: Sequence[Table[Any]]) -> list[int]:
    """Of tables of one kind, without what has been archived. Open work and counts never are."""
    command = "ZCARD" if tables and isinstance(tables[0], Index) else "HLEN"
    return await bus.records.each(command, (bus.keys.view(table.name) for table in tables))


async def counts(bus: Bus, tallies: Iterable[Table[int]]) -> list[dict[str, int]]:
    replies = await bus.records.each("HGETALL", (bus.keys.view(tally.name) for tally in tallies))
    return [*map(_numbered, replies)]


async def named(bus: Bus, table: Table[R], keys: Sequence[str]) -> list[R]:
    """A record that has gone since its key was read is left out."""
    stored = await bus.records.cells((table, key) for key in keys)
    return [record for key in keys if (record := table.parse(stored[table, key]))]


async def first(bus: Bus, table: Table[R], indexes: Iterable[Index], count: int, *, newest: bool) -> list[R]:
    """The records at one end of the indexes' union. They must be indexes that are never archived."""
    keys, command = (bus.keys.view(index.name) for index in indexes), "ZREVRANGE" if newest else "ZRANGE"
    pages = await bus.records.each(command, keys, 0, count - 1, "WITHSCORES")
    numbers = _numbered([item for page in pages for item in page])
    return await named(bus, table, sorted(numbers, key=numbers.__getitem__, reverse=newest)[:count])


def _numbered(flat: list[str]) -> dict[str, int]:
    return dict(zip(flat[::2], map(int, flat[1::2]), strict=True))
