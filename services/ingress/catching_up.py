"""Reads what was said while no socket was open, beside the live messages."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from bus.core import Bus
from bus.step import DEDUPE_S
from services.ingress.gate import Gate
from services.platforms.errors import Refused, TryAgain
from services.platforms.model import Message, Platform
from services.views.notes import note_key

T = TypeVar("T")

# Longer than a dead socket can go unnoticed.
OVERLAP_MS = 120_000
# Further back, a message that was handled could no longer be told from one that was not.
LONGEST_MS = (DEDUPE_S - 24 * 3600) * 1000
_MARK_EVERY_S = 15
_ROOMS_AT_ONCE = 2
# Slack sends a message again if it is not stored within three seconds.
_LIVE_PATIENCE_S = 2

_log = logging.getLogger(__name__)


class CatchUp:
    def __init__(self, bus: Bus, platform: Platform, gate: Gate, marks: str, now_ms: int) -> None:
        self._bus, self._platform, self._gate, self._marks = bus, platform, gate, marks
        self._began_ms, self._began_s = now_ms, time.monotonic()
        self._since_ms = self._ahead_ms = 0
        self._rooms: dict[str, asyncio.Task[None]] = {}
        self._is_done = False

    @classmethod
    async def prepare(cls, bus: Bus, platform: Platform, account: str, gate: Gate) -> Self:
        """The marks are on the platform's clock. Nothing from before the first start is ever answered."""
        now_ms, marks = await platform.now_ms(), note_key(bus, f"heard:{account}")
        self = cls(bus, platform, gate, marks, now_ms)
        await bus.redis.zadd(marks, {"first": now_ms, "heard": now_ms}, nx=True)
        scores: Any = await bus.redis.zmscore(marks, ["first", "heard"])
        self._since_ms = int(max(scores[0], scores[1] - OVERLAP_MS, now_ms - LONGEST_MS))
        self._ahead_ms = now_ms - await bus.now()
        return self

    def start(self, tasks: asyncio.TaskGroup) -> None:
        self._tasks = tasks
        tasks.create_task(self._run())

    async def is_next(self, message: Message) -> bool:
        """Whether a live message's room has been caught up on. If not, it is heard once it has."""
        if self._is_done and message.room not in self._rooms:
            return True
        if not (before := self._room(message.room)).done():
            await asyncio.wait([before], timeout=_LIVE_PATIENCE_S)
        if not before.done():
            self._rooms[message.room] = self._tasks.create_task(self._hear_after(before, message))
        return before.done()

    async def _hear_after(self, before: asyncio.Task[None], message: Message) -> None:
        await before
        await self._gate.hear(message)

    async def _run(self) -> None:
        rooms = iter(await _patiently(self._platform.rooms))

        async def read_rooms() -> None:
            for room in rooms:
                await self._room(room)

        await asyncio.gather(*(read_rooms() for _ in range(_ROOMS_AT_ONCE)))
        self._is_done = True
        while True:
            now_s = time.monotonic()
            now_ms = self._began_ms + int((now_s - self._began_s) * 1000)
            await self._bus.redis.zadd(self._marks, {"heard": now_ms}, gt=True)
            await asyncio.sleep(_MARK_EVERY_S)
            # The socket may have died meanwhile, and another mark would pass over what it missed.
            if (time.monotonic() - now_s) * 1000 > OVERLAP_MS / 2:
                raise TryAgain("This process was paused, so it catches up again.", "paused")

    def _room(self, room: str) -> asyncio.Task[None]:
        if room not in self._rooms:
            self._rooms[room] = self._tasks.create_task(self._read(room))
        return self._rooms[room]

    async def _read(self, room: str) -> None:
        try:
            page = await _patiently(lambda: self._platform.missed(room, self._since_ms))
            while True:
                for message in await self._gate.sifted(page.messages):
                    await self._gate.hear(message, sent_at=message.sent_ms - self._ahead_ms)
                if page.more is None:
                    return
                page = await _patiently(page.more)
        except Refused as error:
            _log.warning("The room %s cannot be caught up on: %s", room, error)


async def _patiently(call: Callable[[], Awaitable[T]]) -> T:
    def wait(attempt: RetryCallState) -> float:
        error = attempt.outcome and attempt.outcome.exception()
        return max(getattr(error, "after_s", 0), wait_exponential(0.1, 60)(attempt))

    async def attempt() -> T:
        return await call()

    return await AsyncRetrying(retry=retry_if_exception_type(TryAgain), wait=wait)(attempt)
