"""A websocket of JSON objects that notices when it has fallen silent."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp
from prometheus_client import Counter

from services.platforms.errors import TryAgain
from services.platforms.transport import reaching

Json = dict[str, Any]

SILENCE_S = 30.0
FRAME_BYTES = 16 * 1024 * 1024

_UNREADABLE = Counter("fleetbus_chat_unreadable", "Frames and messages of an unknown shape.", ["platform"])
_log = logging.getLogger(__name__)


@contextmanager
def skipping_unreadable(platform: str) -> Iterator[None]:
    """One odd frame or message must not end the connection or the catch-up."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        _UNREADABLE.labels(platform).inc()
        _log.warning("Skipped something unreadable from %s (%s).", platform, type(error).__name__)


class Socket:
    def __init__(self, platform: str, websocket: aiohttp.ClientWebSocketResponse) -> None:
        self._platform, self._websocket = platform, websocket

    async def send(self, frame: Json) -> None:
        with reaching(self._platform):
            await self._websocket.send_json(frame)

    async def receive(self) -> Json:
        while True:
            try:
                frame = await self._websocket.receive()
            except TimeoutError:
                raise TryAgain(f"The socket to {self._platform} has fallen silent.", "silent") from None
            except (aiohttp.ClientError, OSError):
                break
            if frame.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                break
            with skipping_unreadable(self._platform):
                return {**json.loads(frame.data)}
        raise TryAgain(f"The socket to {self._platform} has closed.", "closed")

    async def ping_every(self, seconds: float, ping: Json | None) -> None:
        # A failure here also shows in `receive`.
        with suppress(aiohttp.ClientError, OSError):
            while True:
                await asyncio.sleep(seconds)
                await (self._websocket.send_json(ping) if ping else self._websocket.ping())


@asynccontextmanager
async def open_socket(
    http: aiohttp.ClientSession, platform: str, url: str, silence_s: float, ping: Json | None = None
) -> AsyncIterator[Socket]:
    """Pings go out however slowly frames are read, so a healthy link is never silent in either direction."""
    timeout = aiohttp.ClientWSTimeout(ws_receive=silence_s, ws_close=1)
    with reaching(platform):
        try:
            websocket = await http.ws_connect(url, timeout=timeout, max_msg_size=FRAME_BYTES)
        except aiohttp.WSServerHandshakeError as error:
            raise TryAgain(
                f"{platform} answered {error.status} instead of opening a websocket. "
                "A proxy in between must pass on the Upgrade and Connection headers.",
                "no_upgrade",
            ) from None
    socket = Socket(platform, websocket)
    pings = asyncio.create_task(socket.ping_every(silence_s / 3, ping))
    try:
        yield socket
    finally:
        pings.cancel()
        await websocket.close()
