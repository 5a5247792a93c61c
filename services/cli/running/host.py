"""Runs some workers in this process. `fleetbus worker` calls it, and `up` starts it as a child."""

import asyncio
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pkgutil import resolve_name

from bus.core import Bus
from bus.handlers import Decider, Worker
from bus.worker import serve
from schemas.wiring import ROLES
from services.cli.running.logs import log_to_stderr
from services.cli.site import Site
from services.cli.terminal import command
from services.hosting import Host
from services.signals import stop_signal

WORKERS = tuple(ROLES)


async def run_workers(
    site: Site, bus: Bus, names: Sequence[str], stop: asyncio.Event, departments: Sequence[str] = ()
) -> None:
    async with AsyncExitStack() as resources:
        host = Host(bus, site.settings, site.environment, site, resources, departments)
        # The port opens last, since an open one is taken for a process that has started.
        in_order = sorted(names, key=lambda name: name == "web")
        workers = [each for name in in_order for each in await _make(name, host)]
        if "port" in site.settings.model_fields_set and "web" not in names:
            from services.web.server import listen

            await listen(host, tuple(worker.queue for worker in workers), with_api=False)
        await serve(bus, workers, stop)


async def _make(name: str, host: Host) -> list[Worker]:
    source = resolve_name(ROLES[name].source)
    return [source] if isinstance(source, Decider) else await source(host)


@command
async def _child(process: str, *names: str) -> None:
    """It has only the variables that `up` gave it, and never reads `.env`."""
    # With the usual threshold, searching the libraries' objects for garbage shows in the time of a turn.
    gc.set_threshold(50_000)
    log_to_stderr(process)
    site, stop = Site(dict(os.environ)), stop_signal()
    await site.wait_for_redis()
    async with site.bus() as bus:
        await run_workers(site, bus, names, stop)


if __name__ == "__main__":
    _child(*sys.argv[1:])
