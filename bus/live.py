"""Text that is still being written. It goes over Pub/Sub and never into the log, so it may be missed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

from pydantic_core import from_json, to_json
from redis.exceptions import RedisError

from bus.core import Bus

_FLUSH_S = 0.04
_RECONNECT_S = 0.5


class Piece(NamedTuple):
    draft: str
    at: int
    """Where the text goes in its draft. A new attempt starts again at 0."""
    text: str


class Drafts:
    """Publishes one draft, a few words at a time."""

    def __init__(self, bus: Bus, topic: str, draft: str) -> None:
        self._bus, self._channel, self._draft = bus, bus.keys.live(topic), draft
        self._unsent: list[str] = []
        self._sent = 0
        self._written = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._sender = asyncio.create_task(self._send())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sender.cancel()

    def restart(self) -> Callable[[str], None]:
        self._unsent, self._sent = [], 0
        return self._write

    def _write(self, text: str) -> None:
        self._unsent.append(text)
        self._written.set()

    async def _send(self) -> None:
        while await self._written.wait():
            self._written.clear()
            piece = Piece(self._draft, self._sent, "".join(self._unsent))
            self._unsent, self._sent = [], self._sent + len(piece.text)
            with suppress(RedisError):
                await asyncio.shield(self._bus.redis.publish(self._channel, to_json(piece)))
            await asyncio.sleep(_FLUSH_S)


class _Receiver:
    """The one connection that all of a bus's listeners share."""

    def __init__(self, bus: Bus) -> None:
        self.listeners: dict[str, list[Callable[[Piece], None]]] = {}
        self.channels = bus.blocking.pubsub(ignore_subscribe_messages=True)
        self.task: asyncio.Task[None] | None = None
        self.changing = asyncio.Lock()

    async def add(self, channel: str, hear: Callable[[Piece], None]) -> None:
        self.listeners.setdefault(channel, []).append(hear)
        async with self.changing:
            await self.channels.subscribe(channel)
            self.task = self.task or asyncio.create_task(self._listen())

    async def remove(self, channel: str, hear: Callable[[Piece], None]) -> None:
        self.listeners[channel].remove(hear)
        if not self.listeners[channel]:
            del self.listeners[channel]
        async with self.changing:
            if not self.listeners:
                await self._close()
            elif channel not in self.listeners:
                with suppress(RedisError):
                    await self.channels.unsubscribe(channel)

    async def _close(self) -> None:
        if task := self.task:
            self.task = None
            task.cancel()
            await asyncio.wait([task])
        await self.channels.aclose()

    async def _listen(self) -> None:
        while True:
            try:
                message = await self.channels.get_message(timeout=1)
            except RedisError:
                # The next read connects and subscribes again.
                await asyncio.sleep(_RECONNECT_S)
                continue
            for hear in self.listeners.get(message["channel"], ()) if message else ():
                hear(Piece(*from_json(message["data"])))


_receivers: WeakKeyDictionary[Bus, _Receiver] = WeakKeyDictionary()


@asynccontextmanager
async def listening(bus: Bus, topic: str, hear: Callable[[Piece], None]) -> AsyncIterator[None]:
    if bus not in _receivers:
        _receivers[bus] = _Receiver(bus)
    receiver, channel = _receivers[bus], bus.keys.live(topic)
    try:
        await receiver.add(channel, hear)
        yield
    finally:
        await receiver.remove(channel, hear)
