"""Keeps a child process running."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bus.worker import DRAIN_S
from schemas.errors import FleetError
from services.cli.running.child import Child

_STEADY_S, _LONGEST_PAUSE_S = 10, 5

logger = logging.getLogger(__name__)


class Supervised:
    def __init__(self, name: str, child: Child, start: Callable[[], Awaitable[Child]]) -> None:
        self.name, self._start = name, start
        self._adopt(child)
        self.has_failed = False
        self._keeper = asyncio.create_task(self._keep())

    @classmethod
    async def start(cls, name: str, start: Callable[[], Awaitable[Child]]) -> "Supervised":
        return cls(name, await start(), start)

    async def stop(self) -> None:
        self._keeper.cancel()
        with suppress(asyncio.CancelledError):
            await self._keeper
        await self._child.stop(DRAIN_S + 5)

    def _adopt(self, child: Child) -> None:
        self._child = child
        logger.info("Started %s as process %d.", self.name, child.pid)

    async def _keep(self) -> None:
        pause = 0.0
        while True:
            started = time.monotonic()
            code = await self._child.wait()
            self.has_failed = self.has_failed or code > 0
            # Being killed says nothing about the next start; failing by itself soon after a start does.
            failing = code > 0 and time.monotonic() - started < _STEADY_S
            pause = min(2 * pause + 0.25, _LONGEST_PAUSE_S) if failing else 0
            logger.warning("%s stopped (%s); starting it again.", self.name, _cause(code))
            await asyncio.sleep(pause)
            try:
                self._adopt(await self._start())
            except (FleetError, OSError) as error:
                logger.error("%s", error)
                await asyncio.sleep(1)


def _cause(code: int) -> str:
    return f"signal {-code}" if code < 0 else f"exit code {code}"
