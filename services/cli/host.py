"""Runs some workers in this process. `fleetbus worker` calls it, and `up` starts it as a child."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from bus.core import Bus
from bus.handlers import Worker
from bus.worker import serve
from schemas.charter_file import LocalCharter
from schemas.settings import DEFAULT_PORT
from schemas.wiring import HANDOFF, ROUTER
from services.cli.site import Site
from services.cli.terminal import command, log_to_stderr


@dataclass(frozen=True)
class Host:
    site: Site
    bus: Bus
    resources: AsyncExitStack


# Each worker is imported where it is made, so that a process pays only for the libraries of its own.


async def _router(host: Host) -> list[Worker]:
    from services.router.encoder import Encoder
    from services.router.model_files import encoder_folder
    from services.router.worker import worker

    return [worker(host.bus, Encoder(encoder_folder(host.site.settings.encoder)))]


async def _handoff(_: Host) -> list[Worker]:
    from services.handoff import WORKER

    return [WORKER]


async def _notifier(host: Host) -> list[Worker]:
    import aiohttp

    from services.notifier import worker
    from services.notifier.webhooks import Webhooks

    # No limit on connections and no cookies: one department's webhook must not affect another's.
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
    )
    http, site = await host.resources.enter_async_context(session), host.site
    return [
        worker(
            host.bus, Webhooks(http, LocalCharter(site.settings.fleet), site.environment, site.webhook_secret)
        )
    ]


_QUEUE_WORKERS: dict[str, Callable[[Host], Awaitable[list[Worker]]]] = {
    "router": _router,
    "handoff": _handoff,
    "notifier": _notifier,
}
WORKERS = ("web", *_QUEUE_WORKERS)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_workers(site: Site, bus: Bus, names: Sequence[str], stop: asyncio.Event) -> None:
    settings = site.settings
    async with AsyncExitStack() as resources:
        host = Host(site, bus, resources)
        workers = [each for name in names if name != "web" for each in await _QUEUE_WORKERS[name](host)]
        if "web" in names or settings.port:
            from services.web.server import application, listening

            needs = (ROUTER, HANDOFF) if "web" in names else tuple(worker.queue for worker in workers)
            app = application(bus, site.operator_token, needs, with_api="web" in names)
            await resources.enter_async_context(listening(app, settings.host, settings.port or DEFAULT_PORT))
        await serve(bus, workers, stop)


@command
async def _child(process: str, *names: str) -> None:
    """It has only the variables that `up` gave it, and never reads `.env`."""
    log_to_stderr(process)
    site, stop = Site(dict(os.environ)), stop_signal()
    async with site.bus() as bus:
        await run_workers(site, bus, names, stop)


if __name__ == "__main__":
    _child(*sys.argv[1:])
