"""Cancels a model call whose turn has been stopped."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from redis.exceptions import RedisError

from bus.core import Bus
from bus.views import State
from services.views.dialogues import UNDER_WAY

# One read covers every call under way, and unlike a signal it cannot be missed.
_LOOK_S = 0.1


class Stops:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._calls: dict[asyncio.Timeout, tuple[str, int]] = {}
        self._watcher: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def watching(self, dialogue: str, turn: int) -> AsyncIterator[None]:
        """Raises `TimeoutError` in the caller once the turn is over."""
        async with asyncio.timeout(None) as call:
            self._calls[call] = dialogue, turn
            if self._watcher is None or self._watcher.done():
                self._watcher = asyncio.create_task(self._watch())
            try:
                yield
            finally:
                del self._calls[call]

    async def aclose(self) -> None:
        if self._watcher:
            self._watcher.cancel()

    async def _watch(self) -> None:
        while self._calls:
            await asyncio.sleep(_LOOK_S)
            calls = dict(self._calls)
            with suppress(RedisError):
                for call in await self._bus.read(partial(_stopped, calls)):
                    if call in self._calls and not call.expired():
                        call.reschedule(0)


def _stopped(calls: dict[asyncio.Timeout, tuple[str, int]], state: State) -> list[asyncio.Timeout]:
    state.need(*((UNDER_WAY, dialogue) for dialogue, _ in calls.values()))
    return [call for call, (dialogue, turn) in calls.items() if state.get(UNDER_WAY, dialogue) != turn]
