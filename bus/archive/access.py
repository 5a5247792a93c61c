"""The way to the archive: straight to its folder where that is, and elsewhere through its worker."""

import asyncio
import fcntl
import secrets
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from pydantic_core import from_json, to_json
from redis.asyncio import Redis

from bus.archive import files
from bus.archive.catalog import Catalog, Lister
from bus.connection import ArchiveAway, Script, lua
from bus.keys import Keys
from schemas.envelope import START
from schemas.errors import FleetError

Question = Literal["events", "after", "before", "listing", "records", "table", "highest", "others"]

_OF_RECORDS = ("records", "table", "highest", "others")
_PATIENCE_S = 5
_NAMES_AT_ONCE = 1000


class Extent(NamedTuple):
    """What Redis has handed over, and to which folder."""

    id: str = ""
    through: str = START
    events: int = 0
    stamp: int = 0

    @staticmethod
    def of(fields: Any) -> "Extent":
        numbers = (int(fields.get(name, 0)) for name in ("events", "stamp"))
        return Extent(fields.get("id", ""), fields.get("through", START), *numbers)


class Archive:
    def __init__(self, redis: Redis, blocking: Redis, keys: Keys, lister: Lister) -> None:
        self.root: Path | None = None
        """Where this machine keeps archives. Each has a folder of its own, so two fleets' never mix."""
        self.lister = lister
        self._redis, self._blocking, self._keys = redis, blocking, keys
        self._catalog: Catalog | None = None
        self._inode = 0
        self._mark: Script = redis.register_script(lua("mark", "filter"))
        self._note: Script = redis.register_script(lua("note"))

    async def extent(self) -> Extent:
        return Extent.of(await self._redis.hgetall(self._keys.archive))

    def local(self, extent: Extent) -> Catalog | None:
        if not (self.root and extent.id and (folder := self.root / extent.id).is_dir()):
            return None
        index = folder / "index.sqlite"
        if not (self._catalog and index.exists() and index.stat().st_ino == self._inode):
            self.close()
            self._catalog = Catalog(folder)
            self._inode = index.stat().st_ino
        return self._catalog

    async def ask(self, question: Question, *arguments: Any) -> Any:
        """It fails as an outage does, so work that needs the archive waits for it."""
        extent = await self.extent()
        try:
            if catalog := self.local(extent):
                require(catalog, extent, records=question in _OF_RECORDS)
                return getattr(catalog, question)(*arguments)
        except FleetError as error:
            raise ArchiveAway(str(error)) from None
        except sqlite3.Error as error:
            raise ArchiveAway(str(_unusable(error))) from None
        return await self._ask_its_worker(extent, question, arguments)

    async def answer(self) -> None:
        """Serves other machines, once this one has the folder. Pub/Sub leaves no text in Redis's files."""
        while not self.local(extent := await self.extent()):
            await asyncio.sleep(0.2)
        async with self._blocking.pubsub(ignore_subscribe_messages=True) as channel:
            await channel.subscribe(self._keys.live(f"archive:{extent.id}"))
            while self.local(extent):
                if not (message := await channel.get_message(timeout=1)):
                    # A connection that has died in silence would otherwise listen for ever.
                    await channel.ping()
                elif message["type"] == "message":
                    await self._reply(*from_json(message["data"]))

    @asynccontextmanager
    async def held(self) -> AsyncIterator[Catalog | None]:
        """Nothing else changes the archive meanwhile. It gives None if nothing has been archived."""
        try:
            async with self._locked():
                before = await self.extent()
                if catalog := self.local(before):
                    await catalog.catch_up(self.lister)
                    require(catalog, before, records=False)
                elif before.id:
                    raise _elsewhere(before)
                yield catalog
                if (after := await self.extent()).id and not self.local(after):
                    raise _elsewhere(after)
        except (sqlite3.Error, OSError) as error:
            raise _unusable(error) from None

    async def begin(self) -> Catalog:
        """Makes this machine the one with the archive, unless another already is."""
        assert self.root
        (folder := self.root / secrets.token_hex(8)).mkdir(mode=0o700)
        for each in (self.root, self.root.parent):
            files.sync(each)
        await self.note(self._keys.archive, "HSETNX", "id", folder.name)
        if not (catalog := self.local(extent := await self.extent())):
            folder.rmdir()
            raise _elsewhere(extent)
        return catalog

    async def note(self, key: str, command: str, *arguments: str | int) -> None:
        """A small write that works when Redis is full, since it leads to room."""
        await self._note([key], [command, *arguments])

    async def mark(self, names: list[str]) -> None:
        for at in range(0, len(names), _NAMES_AT_ONCE):
            await self._mark([self._keys.archived], names[at : at + _NAMES_AT_ONCE])

    def close(self) -> None:
        if self._catalog:
            self._catalog.db.close()
            self._catalog = None

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        if not self.root:
            yield
            return
        for folder in (self.root.parent, self.root):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.root / "lock").open("w") as lock:
            while not try_lock(lock.fileno()):
                await asyncio.sleep(0.02)
            yield

    async def _ask_its_worker(self, extent: Extent, question: Question, arguments: Any) -> Any:
        back = self._keys.live(f"answer:{secrets.token_hex(8)}")
        request = to_json([back, question, arguments])
        async with self._blocking.pubsub() as channel:
            await channel.subscribe(back)
            await channel.get_message(timeout=_PATIENCE_S)
            is_heard = await self._redis.publish(self._keys.live(f"archive:{extent.id}"), request)
            message = await channel.get_message(timeout=_PATIENCE_S) if is_heard else None
        if not message or message["type"] != "message":
            advice = "Run `fleetbus worker archive` on the machine that has it"
            raise ArchiveAway(f"This needs the archive, which no worker is serving. {advice}.")
        failure, answer = from_json(message["data"])
        if failure:
            raise ArchiveAway(failure)
        return answer

    async def _reply(self, back: str, question: Question, arguments: list[Any]) -> None:
        reply: tuple[str | None, Any]
        try:
            if question not in get_args(Question):
                raise ArchiveAway("The archive's worker is older than this fleetbus. Upgrade it.")
            reply = None, await self.ask(question, *arguments)
        except ArchiveAway as failure:
            reply = str(failure), None
        await self._redis.publish(back, to_json(reply))


def require(catalog: Catalog, extent: Extent, *, records: bool = True) -> None:
    """An answer from less than Redis has handed over would be silently wrong."""
    if catalog.count() < extent.events or (records and catalog.stamp < extent.stamp):
        advice = "Put back any file that is missing, then run: fleetbus replay --rebuild"
        raise FleetError(f"The archive in {catalog.folder} is incomplete. {advice}", "unavailable")


def try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _elsewhere(extent: Extent) -> FleetError:
    where = f"Run this on the machine whose FLEETBUS_HOME holds archive/{extent.id}"
    return FleetError(f"This fleet's archive is not here. {where}.", "unavailable")


def _unusable(error: Exception) -> FleetError:
    if isinstance(error, OSError):
        return FleetError(f"{error.filename or 'A file'} cannot be used: {error.strerror}.", "unavailable")
    advice = "If the disk has room, delete its index.sqlite files and run: fleetbus replay --rebuild"
    return FleetError(f"The archive's index cannot be used ({error}). {advice}", "unavailable")
