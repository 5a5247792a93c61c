"""One replica's side of a queue: announcing itself, taking entries, and holding them under a lease."""

import logging
import os
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from bus.codec import Entry, Stored
from bus.connection import Script, lua, persist
from bus.core import Bus
from schemas.envelope import position

GROUP = "workers"
LEASE_MS = 5000
RUN_ENTRIES = 512
VERSION = version("fleetbus")

_AGE_SAMPLE = 100

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Delivery:
    id: str
    run: list[Entry]
    """The queued entry, and any that were taken from behind it."""
    is_followed: bool
    abandoned: int = 0
    """How many workers took it and never finished."""
    given_up: dict[Stored, Exception] = field(default_factory=dict)


class Replica(NamedTuple):
    """A worker announces itself by its name in the queue, which lapses with its leases."""

    host: str
    pid: int
    version: str

    def new_name(self) -> str:
        return f"{self.host}:{self.pid}:{self.version}:{secrets.token_hex(3)}"

    @staticmethod
    def named(name: str) -> "Replica":
        host, pid, its_version, _ = name.rsplit(":", 3)
        return Replica(host, int(pid), its_version)


async def waiting_since(bus: Bus, queue: str) -> int | None:
    """The time of the oldest unfinished event: among the first in line, and those that wait out a retry."""
    first: Any = await bus.redis.xrange(bus.keys.queue(queue), count=_AGE_SAMPLE)
    entries = [fields["entry"] for _, fields in first]
    held: Any = await bus.redis.srandmember(bus.keys.held(queue), _AGE_SAMPLE)
    if held:
        parked: Any = await bus.redis.hmget(bus.keys.timer_actions, [f"retry:{queue}|{key}" for key in held])
        entries += [action.split("\n", 2)[2] for action in parked if action]
    return min((position(Entry.unpack(entry).event.id)[0] for entry in entries), default=None)


def _delivery(entry_id: str, fields: list[str], abandoned: int = 0) -> Delivery:
    """Its fields are `entry` and then, if others wait behind it, `behind`."""
    return Delivery(entry_id, [Entry.unpack(fields[1])], len(fields) > 2 and fields[3] != "0", abandoned)


class Queue:
    def __init__(self, bus: Bus, name: str, lease_ms: int = LEASE_MS) -> None:
        self.name, self.lease_ms = name, lease_ms
        self._bus = bus
        self._stream = bus.keys.queue(name)
        self._replicas = bus.keys.replicas(name)
        self._consumer = Replica(socket.gethostname(), os.getpid(), VERSION).new_name()
        # The client would make a dict of each entry.
        bus.blocking.response_callbacks.pop("XREADGROUP", None)
        self._renew: Script = bus.redis.register_script(lua("renew"))
        self._claim: Script = bus.redis.register_script(lua("claim"))
        self._peek: Script = bus.redis.register_script(lua("peek"))
        self._leave: Script = bus.redis.register_script(lua("leave"))

    async def read(self, count: int, block_ms: int | None) -> list[Delivery]:
        streams: Any = {self._stream: ">"}
        reply = await self._call(
            lambda: self._bus.blocking.xreadgroup(GROUP, self._consumer, streams, count, block_ms)
        )
        return [_delivery(*entry) for entry in reply[0][1]] if reply else []

    async def claim(self, count: int) -> list[Delivery]:
        reply = await self._call(lambda: self._claim([self._stream], [self._consumer, self.lease_ms, count]))
        return [_delivery(*entry) for entry in reply]

    async def renew(self, entry_ids: Iterable[str]) -> None:
        keys = [self._stream, self._replicas]
        await self._call(lambda: self._renew(keys, [self._consumer, self.lease_ms, *entry_ids]))

    async def extend_runs(self, deliveries: list[Delivery]) -> None:
        """Adds what waits behind each entry. Only that entry's commit removes it, so reading is safe."""
        if not (followed := [each for each in deliveries if each.is_followed and not each.abandoned]):
            return
        share = RUN_ENTRIES // len(followed)
        lists = [self._bus.keys.waiting(self.name, delivery.run[0].key) for delivery in followed]
        for delivery, waiting in zip(followed, await self._peek(lists, [share]), strict=True):
            delivery.run[1:] = map(Entry.unpack, waiting)

    async def leave(self) -> None:
        """Hands back every entry that this replica still holds."""
        await self._leave([self._stream, self._replicas], [self._consumer, self.lease_ms])

    async def _call(self, command: Callable[[], Awaitable[Any]]) -> Any:
        while True:
            try:
                return await persist(command)
            except ResponseError as error:
                if not any(sign in str(error) for sign in ("NOGROUP", "UNBLOCKED", "no such key")):
                    raise
            logger.debug("Creating the group of queue %s", self.name)
            await persist(self._create_group)

    async def _create_group(self) -> None:
        try:
            # From 0, for the entries that came before any worker.
            await self._bus.redis.xgroup_create(self._stream, GROUP, id="0", mkstream=True)
        except ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise
