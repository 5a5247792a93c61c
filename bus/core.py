"""The bus as its users see it: publish an event, read a view, read the log."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar

from redis.asyncio import Redis

from bus import dead_letters
from bus.archive.access import Archive
from bus.client import connect
from bus.codec import Decoder, NewerFormat, Stored
from bus.commit import Committer
from bus.connection import persist
from bus.handlers import Output
from bus.keys import Keys
from bus.location import Location
from bus.log import Log
from bus.records import Records
from bus.server import Server
from bus.step import Step, listings_of
from bus.views import Cell, Folds, Index, Missing, State, Table, View
from schemas.envelope import FORMAT, Event, Wiring
from schemas.errors import FleetError

T = TypeVar("T")

# Someone waits for a source's answer, so it rides out only a short outage.
SOURCE_PATIENCE_S = 2


class Bus:
    def __init__(
        self,
        redis: Redis,
        blocking: Redis,
        wiring: Wiring,
        views: Iterable[View] = (),
        fleet: str = "fleetbus",
    ) -> None:
        self.redis = redis
        self.blocking = blocking
        """For reads that wait, so that they cannot starve commits and renewals of connections."""
        self.wiring = wiring
        self.keys = Keys(fleet)
        self.fold = Folds([*views, dead_letters.VIEW], wiring.recipients)
        self.archive = Archive(redis, blocking, self.keys, self._listings)
        self.log = Log(redis, blocking, self.keys, Decoder(wiring), self.archive)
        self.records = Records(redis, self.keys, self.archive)
        self.server = Server(redis, blocking, self.keys)
        self.commit = Committer(redis, self.keys)

    @classmethod
    def at(cls, url: str, wiring: Wiring, views: Iterable[View] = ()) -> Self:
        return cls(connect(url, 32), connect(url, 512), wiring, views, Location.of(url).fleet)

    async def __aenter__(self) -> Self:
        try:
            await self._check_server()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self.log.close()
        self.archive.close()
        await self.redis.aclose()
        await self.blocking.aclose()

    def step(self) -> Step:
        return Step(self.keys, self.wiring, self.fold)

    async def publish(self, *outputs: Output, once: str) -> str:
        """Commits a source's events, unless this `once` key has been seen. Returns the first one's id."""
        step = await self.read(lambda state: self.step().once(once, outputs, state))
        if any(isinstance(each, Event) and each.data.starts_work and not each.cause for each in outputs):
            await self.server.check_room()

        async def commit() -> str:
            (first,) = await self.commit([step])
            if first:
                await self.server.replicated(self.keys.log, first)
            return first

        return await persist(commit, SOURCE_PATIENCE_S)

    async def read(self, query: Callable[[State], T]) -> T:
        """Runs pure code on the views, loading what it asks for."""
        state = State()
        while True:
            try:
                return query(state)
            except Missing as missing:
                state.undo()
                await self.load(state, missing.cells)

    async def load(self, state: State, cells: Iterable[Cell]) -> None:
        for (table, field), stored in (await self.records.cells(cells)).items():
            state.records.setdefault((table, field), table.parse(stored))

    async def get(self, table: Table[T], key: str) -> T | None:
        return table.parse((await self.records.cells([(table, key)]))[table, key])

    async def all(self, table: Table[T]) -> dict[str, T]:
        """A whole table, for those that stay small."""
        stored = await self.records.table(table)
        return {key: record for key, value in stored.items() if (record := table.parse(value)) is not None}

    async def highest(self, indexes: Sequence[Index], below: int | None, count: int) -> list[tuple[str, int]]:
        """The top of the indexes' union, as keys with their numbers."""
        return await self.records.highest(indexes, below, count)

    async def backlog(self) -> dict[str, int]:
        """Each queue's unfinished entries: ready, under way, behind another of their key, or put off."""
        counts: Any = await self.redis.hgetall(self.keys.backlog)
        return {stream.removeprefix(self.keys.queue("")): int(count) for stream, count in counts.items()}

    async def replicas(self, queue: str) -> int:
        """How many live workers serve a queue."""
        return int(await self.redis.zcount(self.keys.replicas(queue), await self.now(), "+inf"))

    async def now(self) -> int:
        seconds, microseconds = await self.redis.time()
        return seconds * 1000 + microseconds // 1000

    def _listings(self, stored: Stored) -> list[str]:
        event = self.log.decode.if_sound(stored)
        return [self.keys.view(each) for each in listings_of(event, self.wiring)] if event else []

    async def _check_server(self) -> None:
        stored, restoring = await self.redis.mget(self.keys.format, self.keys.restoring)
        if restoring:
            advice = "If it has stopped, run `fleetbus restore` again"
            raise FleetError(f"A restore into this Redis has not finished. {advice}.", "unavailable")
        if stored is None:
            version = str((await self.redis.info("server"))["redis_version"])
            if int(version.partition(".")[0]) < 7:
                raise FleetError(
                    f"This Redis is version {version}; fleetbus needs 7.0 or later.", "unavailable"
                )
            await self.redis.set(self.keys.format, FORMAT, nx=True)
        elif int(stored) > FORMAT:
            raise NewerFormat(f"This fleet's data (format {int(stored)})")
