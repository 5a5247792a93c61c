"""Live messages in threads that call nobody. Few are answers to the fleet, so one read sorts out many."""

import asyncio
from collections.abc import Callable

from services.ingress.gate import Gate, is_aside
from services.platforms.model import Message

_MOST_WAITING = 500
_GATHER_S = 0.02


class Asides:
    """Those that still wait when the connection ends are found by the next catch-up."""

    def __init__(self, gate: Gate, is_next: Callable[[Message], bool]) -> None:
        self._gate, self._is_next = gate, is_next
        self._waiting: list[Message] = []
        self._arrived, self._in_order = asyncio.Event(), asyncio.Lock()

    async def hear(self, message: Message) -> None:
        """Any other message is stored when this returns, after all that came before it."""
        if not is_aside(message):
            if message.thread and not message.noise:
                await self._sort_out()
            await self._gate.hear(message, is_next=self._is_next)
            return
        self._waiting.append(message)
        self._arrived.set()
        if len(self._waiting) >= _MOST_WAITING:
            await self._sort_out()

    async def run(self) -> None:
        while await self._arrived.wait():
            await asyncio.sleep(_GATHER_S)
            await self._sort_out()

    async def _sort_out(self) -> None:
        async with self._in_order:
            self._arrived.clear()
            taken, self._waiting = self._waiting, []
            for message in await self._gate.sifted(taken):
                await self._gate.hear(message, is_next=self._is_next)
