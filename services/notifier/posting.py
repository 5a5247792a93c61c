"""Posts one event's words once, however often it is tried."""

import asyncio
from collections.abc import Sequence
from typing import Any

from bus.core import Bus
from bus.step import DEDUPE_S
from schemas.envelope import AnyEvent
from schemas.events.chat import Place
from services.desk.repeats import Effect
from services.platforms.model import Button, Platform
from services.platforms.splitting import split
from services.views.notes import note_key

# Measuring more than this takes long enough to delay other rooms.
_QUICK_CHARS = 1000


class Posting:
    def __init__(self, bus: Bus, platform: Platform, place: Place, task: AnyEvent, effect: Effect) -> None:
        self._bus, self._platform, self._place, self._task = bus, platform, place, task
        self._effect = effect

    async def post(self, markdown: str, buttons: Sequence[Button]) -> str | None:
        """Returns the id of its first message."""
        limit, size = await self._platform.limit(), self._platform.size
        if len(markdown) <= _QUICK_CHARS:
            pieces = split(markdown, limit, size)
        else:
            pieces = await asyncio.to_thread(split, markdown, limit, size)
        if len(pieces) == 1 and self._platform.drops_repeats:
            return await self._send(0, pieces[0], buttons, None)
        posted = [
            await self._piece(index, piece, () if index else buttons, is_last=index == len(pieces) - 1)
            for index, piece in enumerate(pieces)
        ]
        return posted[0] if posted else None

    async def upload(self, name: str, content: bytes) -> None:
        tried_ms = self._tried_ms(await self._begin(0))
        place = self._place
        await self._platform.upload(place.room, name, content, thread=place.thread, tried_ms=tried_ms)

    async def _piece(self, index: int, text: str, buttons: Sequence[Button], *, is_last: bool) -> str:
        if earlier := await self._begin(index):
            return earlier
        posted = await self._send(index, text, buttons, self._tried_ms(earlier))
        if not is_last:
            # Or under a rate limit, each attempt would spend its calls on the same first pieces.
            await self._bus.redis.set(self._note(index), posted, ex=DEDUPE_S)
        return posted

    async def _begin(self, index: int) -> str | None:
        """None the first time, and later the message's id, or nothing if that is not known."""
        earlier: Any = await self._bus.redis.set(self._note(index), "", nx=True, get=True, ex=DEDUPE_S)
        return None if earlier is None else str(earlier)

    def _tried_ms(self, note: str | None) -> int | None:
        times = self._effect.tried_ms, None if note is None else self._task.time
        return min(filter(None, times), default=None)

    async def _send(self, index: int, text: str, buttons: Sequence[Button], tried_ms: int | None) -> str:
        place, key = self._place, f"{self._effect.key}.{index}"
        return await self._platform.post(
            place.room, text, key=key, thread=place.thread, buttons=buttons, tried_ms=tried_ms
        )

    def _note(self, index: int) -> str:
        return note_key(self._bus, f"posting:{self._task.id}.{index}")
