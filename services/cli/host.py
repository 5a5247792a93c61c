"""Runs some workers in this process. `fleetbus worker` calls it, and `up` starts it as a child."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from bus.connection import connect, persist
from bus.core import Bus
from bus.worker import serve
from schemas.settings import DEFAULT_PORT
from schemas.wiring import HANDOFF, ROUTER
from services.cli.records.keeper import keeping
from services.cli.site import Site
from services.cli.terminal import command, log_to_stderr
from services.cli.workers import MAKERS, Host

WORKERS = ("web", *MAKERS, "archive")


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_workers(
    site: Site, bus: Bus, names: Sequence[str], stop: asyncio.Event, departments: Sequence[str] = ()
) -> None:
    settings = site.settings
    async with AsyncExitStack() as resources:
        host = Host(site, bus, resources, departments)
        workers = [each for name in names if name in MAKERS for each in await MAKERS[name](host)]
        if "web" in names or settings.port:
            from services.web.server import application, listening

            needs = (ROUTER, HANDOFF) if "web" in names else tuple(worker.queue for worker in workers)
            app = application(
                bus,
                site.operator_token,
                needs,
                with_api="web" in names,
                charter_file=_if_there(settings.fleet),
            )
            await resources.enter_async_context(listening(app, settings.host, settings.port or DEFAULT_PORT))
        if "archive" in names:
            await resources.enter_async_context(keeping(bus))
        await serve(bus, workers, stop)


def _if_there(file: Path) -> Path | None:
    return file if file.exists() else None


@command
async def _child(process: str, *names: str) -> None:
    """It has only the variables that `up` gave it, and never reads `.env`."""
    log_to_stderr(process)
    site, stop = Site(dict(os.environ)), stop_signal()
    async with connect(site.redis_url, 1) as redis:
        # Redis may be restarting too.
        await persist(redis.ping)
    async with site.bus() as bus:
        # The archive needs no secret, so it is kept beside the deciders.
        await run_workers(site, bus, (*names, "archive") if "handoff" in names else names, stop)


if __name__ == "__main__":
    _child(*sys.argv[1:])
