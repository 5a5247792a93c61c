"""Reads what was said while no socket was open, beside the live messages."""

import asyncio
import logging
import time
from collections import deque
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
PutOff = dict[str, deque[Message]]
"""Live messages that wait for their room to be caught up on. They outlast a connection."""

# Longer than a dead socket can go unnoticed.
OVERLAP_MS = 120_000
# Further back, a message that was handled could no longer be told from one that was not.
LONGEST_MS = (DEDUPE_S - 24 * 3600) * 1000
_MARK_EVERY_S = 15
_ROOMS_AT_ONCE = 2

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

    def start(self, tasks: asyncio.TaskGroup, put_off: PutOff) -> None:
        self._tasks, self._put_off = tasks, put_off
        for room in put_off:
            self._room(room)
        tasks.create_task(self._run())

    def is_next(self, message: Message) -> bool:
        """Whether a live message's room has been caught up on. If not, it is heard once it has."""
        # No catch-up finds a press, so it is stored before it is acknowledged.
        if message.pressed or self._is_done or self._room(message.room).done():
            return True
        self._put_off.setdefault(message.room, deque()).append(message)
        return False

    async def _run(self) -> None:
        rooms = iter(await _patiently(self._platform.rooms))

        async def read_rooms() -> None:
            for room in rooms:
                await self._room(room)

        await asyncio.gather(*(read_rooms() for _ in range(_ROOMS_AT_ONCE)))
        # The mark must not pass a message that was put off.
        while reading := [task for task in self._rooms.values() if not task.done()]:
            await asyncio.gather(*reading)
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
            self._rooms[room] = self._tasks.create_task(self._catch_up(room))
        return self._rooms[room]

    async def _catch_up(self, room: str) -> None:
        await self._read(room)
        while waiting := self._put_off.get(room):
            await self._gate.hear(waiting[0])
            waiting.popleft()
        self._put_off.pop(room, None)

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
