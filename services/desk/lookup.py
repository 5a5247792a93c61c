"""Several records of a view at once. One that has gone since its key was read is left out."""

from collections.abc import Sequence
from typing import TypeVar

from bus.core import Bus
from bus.views import Index, Table

R = TypeVar("R")


async def named(bus: Bus, table: Table[R], keys: Sequence[str]) -> list[R]:
    stored = await bus.records.cells((table, key) for key in keys)
    return [record for key in keys if (record := table.parse(stored[table, key]))]


async def newest(bus: Bus, table: Table[R], indexes: Sequence[Index], count: int) -> list[R]:
    return await named(bus, table, [key for key, _ in await bus.highest(indexes, None, count)])


async def oldest(bus: Bus, table: Table[R], indexes: Sequence[Index], count: int) -> list[R]:
    """Only for indexes of open work, which is never archived."""
    pipeline = bus.redis.pipeline(transaction=False)
    for each in indexes:
        pipeline.zrange(bus.keys.view(each.name), 0, count - 1, withscores=True)
    numbers = {key: number for page in await pipeline.execute() for key, number in page}
    return await named(bus, table, sorted(numbers, key=numbers.__getitem__)[:count])
