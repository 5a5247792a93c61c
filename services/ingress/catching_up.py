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
_HISTORY_LAG_MS = 2000

_log = logging.getLogger(__name__)


class CatchUp:
    def __init__(self, bus: Bus, platform: Platform, gate: Gate, marks: str, now_ms: int) -> None:
        self._bus, self._platform, self._gate, self._marks = bus, platform, gate, marks
        self._began_ms, self._began_s = now_ms, time.monotonic()
        self._since_ms = self._ahead_ms = 0
        self._rooms: dict[str, asyncio.Task[None]] = {}
        self._read_to: dict[str, int] = {}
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
        for room in list(put_off):
            self._room(room)
        tasks.create_task(self._run())

    def is_next(self, message: Message) -> bool:
        """Whether a live message's room has been caught up on. If not, it is heard once it has."""
        # No catch-up finds a press, so it is stored before it is acknowledged.
        if message.pressed:
            return True
        is_read = self._rooms[message.room].done() if message.room in self._rooms else self._is_done
        if is_read and not message.may_overtake:
            return True
        self._put_off.setdefault(message.room, deque()).append(message)
        if is_read:
            self._rooms.pop(message.room, None)
        self._room(message.room)
        return False

    async def _run(self) -> None:
        rooms = iter(await _patiently(self._platform.rooms))

        async def read_rooms() -> None:
            for room in rooms:
                await self._room(room)

        await asyncio.gather(*(read_rooms() for _ in range(_ROOMS_AT_ONCE)))
        await asyncio.gather(*self._rooms.values())
        self._is_done = True
        while True:
            now_s, now_ms = time.monotonic(), self._now_ms()
            # The mark must not pass a message that was put off.
            heard_ms = min([now_ms, *(waiting[0].sent_ms for waiting in self._put_off.values() if waiting)])
            await self._bus.redis.zadd(self._marks, {"heard": heard_ms}, gt=True)
            await asyncio.sleep(_MARK_EVERY_S)
            # The socket may have died meanwhile, and another mark would pass over what it missed.
            if (time.monotonic() - now_s) * 1000 > OVERLAP_MS / 2:
                raise TryAgain("This process was paused, so it catches up again.", "paused")

    def _room(self, room: str) -> asyncio.Task[None]:
        if room not in self._rooms:
            self._rooms[room] = self._tasks.create_task(self._catch_up(room))
        return self._rooms[room]

    async def _catch_up(self, room: str) -> None:
        waiting = self._put_off.setdefault(room, deque())
        while True:
            before_the_read = len(waiting)
            await self._read(room)
            while waiting and (before_the_read > 0 or not waiting[0].may_overtake):
                await self._gate.hear(waiting[0])
                waiting.popleft()
                before_the_read -= 1
            if not waiting:
                del self._put_off[room]
                return

    def _now_ms(self) -> int:
        return self._began_ms + int((time.monotonic() - self._began_s) * 1000)

    async def _read(self, room: str) -> None:
        since_ms = self._read_to.get(room, self._since_ms)
        self._read_to[room] = max(since_ms, self._now_ms() - _HISTORY_LAG_MS)
        try:
            page = await _patiently(lambda: self._platform.missed(room, since_ms))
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
