"""Text that is still being written. It goes over Pub/Sub and never into the log, so it may be missed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, Self

from pydantic_core import from_json, to_json
from redis.exceptions import RedisError

from bus.core import Bus

_FLUSH_S = 0.04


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


@asynccontextmanager
async def listening(bus: Bus, topic: str, hear: Callable[[Piece], None]) -> AsyncIterator[None]:
    async def listen() -> None:
        with suppress(RedisError):
            while True:
                if message := await channel.get_message(timeout=1):
                    hear(Piece(*from_json(message["data"])))

    async with bus.blocking.pubsub(ignore_subscribe_messages=True) as channel:
        await channel.subscribe(bus.keys.live(topic))
        listener = asyncio.create_task(listen())
        try:
            yield
        finally:
            listener.cancel()
            await asyncio.wait([listener])
