"""Tells each watcher that something which it may see has happened. One reader of the log serves them all."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic_core import to_json
from redis.exceptions import RedisError

from bus.codec import Stored
from bus.core import Bus
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events.handoffs import HandoffMoved
from schemas.events.operations import CharterApplied
from schemas.events.tools import ApprovalClosed, ApprovalOpened
from schemas.events.turns import agent_in
from services.desk import approvals, handoffs
from services.desk.caller import Caller
from services.views.handoffs import Handoff

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Watcher:
    """It holds one id and no queue, so one that stalls costs nothing more."""

    caller: Caller
    kinds: tuple[str, ...]
    """How the types of the events that it wants begin."""
    trail: str = ""
    latest: str = ""
    stirred: asyncio.Event = field(default_factory=asyncio.Event)

    def stir(self, event_id: str) -> None:
        self.latest = event_id
        self.stirred.set()

    async def next(self) -> str:
        await self.stirred.wait()
        self.stirred.clear()
        return self.latest

    def wants(self, stored: Stored) -> bool:
        # Whole fields alone, or a watcher could search the note of a handoff that has left its sight.
        marks = (f'"{name}":{to_json(self.trail).decode()}' for name in ("trail", "via"))
        is_wanted = stored.type.startswith(self.kinds) and (
            not self.trail or any(mark in stored.json for mark in marks)
        )
        return not self.stirred.is_set() and (is_wanted or stored.type == CharterApplied.type)


class Changes:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._watchers: set[Watcher] = set()
        self._reader: asyncio.Task[None] | None = None

    @contextmanager
    def watched_by(self, watcher: Watcher, after: str) -> Iterator[None]:
        """`after` is where the reader starts, if this is its first watcher."""
        self._watchers.add(watcher)
        reader = self._reader = self._reader or asyncio.create_task(self._read(after))
        try:
            yield
        finally:
            self._watchers.remove(watcher)
            if not self._watchers:
                reader.cancel()
                self._reader = None

    async def _read(self, after: str) -> None:
        async for stored in self._bus.log.follow(after):
            if watchers := [watcher for watcher in self._watchers if watcher.wants(stored)]:
                try:
                    await _tell(watchers, self._bus.log.decode(stored))
                except (RedisError, FleetError):
                    logger.warning("Open pages were not told of event %s.", stored.id)


async def _tell(watchers: list[Watcher], event: AnyEvent) -> None:
    about = await handoffs.in_audience(watchers[0].caller, event.audience)
    for watcher in watchers:
        if _concerns(watcher.caller, event, about):
            watcher.stir(event.id)


def _concerns(caller: Caller, event: AnyEvent, about: list[Handoff]) -> bool:
    match data := event.data:
        case CharterApplied():
            return True
        case HandoffMoved() if data.previous in caller.departments:
            return True
        case ApprovalOpened() | ApprovalClosed() if approvals.answers_for(caller, agent_in(data.dialogue)):
            return True
        case _:
            return caller.is_among(event.audience, about)
