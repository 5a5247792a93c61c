"""Folds the log again, to check the views or to rebuild them. No handler runs, and nothing is sent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from redis.asyncio.client import Pipeline
from redis.exceptions import WatchError

from bus.core import Bus
from bus.log import PAGE, START
from bus.step import listings_of
from bus.views import State
from schemas.errors import FleetError

Progress = Callable[[int], None]

_REBUILD_TRIES = 50


@dataclass(frozen=True)
class Report:
    events: int
    differing: dict[str, list[str]]
    """The keys that disagree with the log, by the name of their view."""


async def verify(bus: Bus, progress: Progress = lambda _: None) -> Report:
    replay = _Replay(bus, progress)
    return replay.report(await replay.damaged_keys())


async def rebuild(bus: Bus, progress: Progress = lambda _: None) -> Report:
    """Rewrites the keys that differ, in a transaction that fails if the log has grown meanwhile."""
    replay = _Replay(bus, progress)
    damaged = await replay.damaged_keys()
    for _ in range(_REBUILD_TRIES):
        async with bus.redis.pipeline() as transaction:
            await transaction.watch(bus.keys.log)
            await replay.advance()
            transaction.multi()  # type: ignore[no-untyped-call]
            for key in damaged:
                replay.rewrite(transaction, key)
            try:
                await transaction.execute()
            except WatchError:
                continue
        return replay.report(damaged)
    raise FleetError(
        "The log grows too fast to rebuild its views. Stop the workers and try again.", "conflict"
    )


class _Replay:
    def __init__(self, bus: Bus, progress: Progress) -> None:
        self._bus, self._progress = bus, progress
        self._state = State(complete=True)
        self._expected: dict[str, Any] = {}
        self._types: dict[str, str] = {}
        self._position, self._events = START, 0

    async def advance(self, until: str = "+") -> None:
        bus = self._bus
        async for page in bus.log.scan(self._position, until):
            for stored in page:
                event = bus.log.decode(stored)
                bus.fold(self._state, event)
                for listing in listings_of(event, bus.wiring):
                    self._expected.setdefault(bus.keys.view(listing), []).append(event.id)
            for (table, field), record in self._state.changes.items():
                key = bus.keys.view(table.name)
                self._types[key] = table.redis_type
                if record is None:
                    self._expected.get(key, {}).pop(field, None)
                else:
                    self._expected.setdefault(key, {})[field] = table.dump(record)
            self._state.keep()
            self._position, self._events = page[-1].id, self._events + len(page)
            self._progress(self._events)

    async def damaged_keys(self) -> list[str]:
        await self.advance()
        found = {key async for key in self._bus.redis.scan_iter(f"{self._bus.keys.views}*", count=1000)}
        keys = sorted(found | set(self._expected))
        return [key for at in range(0, len(keys), PAGE) for key in await self._compare(keys[at : at + PAGE])]

    async def _compare(self, keys: list[str]) -> Iterable[str]:
        """The keys are read in one transaction with the log's end, so a running fleet is judged exactly."""
        asked = [self._type(key) for key in keys]
        transaction = self._bus.redis.pipeline()
        transaction.xrevrange(self._bus.keys.log, count=1)
        for key, kind in zip(keys, asked, strict=True):
            if kind == "hash":
                transaction.hgetall(key)
            elif kind == "zset":
                transaction.zrange(key, 0, -1, withscores=True, score_cast_func=lambda n: f"{float(n):.17g}")
            else:
                transaction.lrange(key, 0, -1)
        last, *replies = await transaction.execute(raise_on_error=False)
        await self.advance(last[0][0] if last else START)
        damaged, newborn = [], []
        for key, kind, reply in zip(keys, asked, replies, strict=True):
            contents = dict(reply) if kind == "zset" and isinstance(reply, list) else reply
            if kind != self._type(key):
                newborn.append(key)
            elif (contents or None) != (self._expected.get(key) or None):
                damaged.append(key)
        return [*damaged, *(await self._compare(newborn) if newborn else ())]

    def rewrite(self, transaction: Pipeline, key: str) -> None:
        transaction.unlink(key)
        if not (contents := self._expected.get(key)):
            return
        match self._type(key):
            case "hash":
                transaction.hset(key, mapping=contents)
            case "zset":
                transaction.zadd(key, contents)
            case _:
                transaction.rpush(key, *contents)

    def report(self, damaged: list[str]) -> Report:
        differing: dict[str, list[str]] = {}
        for key in damaged:
            differing.setdefault(key.removeprefix(self._bus.keys.views).partition(":")[0], []).append(key)
        return Report(self._events, differing)

    def _type(self, key: str) -> str:
        return self._types.get(key, "list")
