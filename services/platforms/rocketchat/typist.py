"""The typing sign. It has its own socket, because the process that shows it need not be one that listens."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress

from services.platforms.errors import PlatformError
from services.platforms.rocketchat.ddp import Ddp

_BACKLOG = 100
_log = logging.getLogger(__name__)


class Typist:
    def __init__(
        self, connect: Callable[[], AbstractAsyncContextManager[Ddp]], name: Callable[[], Awaitable[str]]
    ) -> None:
        self._connect, self._name = connect, name
        self._signs: asyncio.Queue[tuple[str, str | None, bool]] = asyncio.Queue(_BACKLOG)
        self._task: asyncio.Task[None] | None = None

    def show(self, room: str, thread: str | None, on: bool) -> None:
        if self._task is None or self._task.done():
            self._signs = asyncio.Queue(_BACKLOG)
            self._task = asyncio.create_task(self._run())
        with suppress(asyncio.QueueFull):
            self._signs.put_nowait((room, thread, on))

    async def aclose(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        try:
            name = await self._name()
            async with self._connect() as ddp, asyncio.TaskGroup() as tasks:
                # Nothing is subscribed to: this answers pings and notices the end.
                tasks.create_task(ddp.change())
                while True:
                    room, thread, on = await self._signs.get()
                    activity, where = ["user-typing"] if on else [], {"tmid": thread} if thread else {}
                    await ddp.call("stream-notify-room", f"{room}/user-activity", name, activity, where)
        except* PlatformError as errors:
            _log.debug("The typing sign is off until its next use: %s", errors.exceptions[0])
