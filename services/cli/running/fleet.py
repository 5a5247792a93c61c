"""The whole fleet on one machine: Redis, the charter, and the workers' processes."""

import asyncio
import logging
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from redis.exceptions import RedisError

from bus.connection import persist
from bus.core import Bus
from bus.server import risks
from schemas.charter import Charter
from schemas.charter_file import load_charter
from schemas.errors import FleetError, cannot_listen
from schemas.wiring import HANDOFF, NOTIFIER, ROUTER
from services.cli.running.child import Child
from services.cli.running.embedded import embedded_redis
from services.cli.running.processes import Process, plan
from services.cli.running.publishing import publish_charter
from services.cli.running.supervisor import Supervised
from services.cli.site import Site
from services.desk.health import check_health
from services.encoding.model_files import chosen_folder
from services.signals import interruptible
from services.views.charters import current_charter

_WATCH_S = 0.2

logger = logging.getLogger(__name__)


class Fleet:
    def __init__(self, site: Site, bus: Bus, encoder: Path, metrics: Path) -> None:
        self.site, self.bus = site, bus
        self.refused = False
        """Whether the last charter that it was given is not in force."""
        self._encoder, self._metrics = encoder, metrics
        self._running: dict[str, tuple[Process, Supervised]] = {}

    async def apply(self, charter: Charter) -> None:
        try:
            encoder = await asyncio.to_thread(chosen_folder, self.site.settings, charter.router)
            if await persist(lambda: publish_charter(self.bus, charter)):
                logger.info("Charter %s is in force.", charter.version)
            self._encoder, self.refused = encoder, False
        except FleetError as refusal:
            logger.warning("%s", refusal)
            self.refused = True
            charter = await persist(lambda: self.bus.read(current_charter))
        await self.run(plan(self.site, charter, self._encoder, self._metrics))

    async def run(self, wanted: dict[str, Process]) -> None:
        """Stops and starts only the processes that differ from those running."""
        stale = [name for name, (process, _) in self._running.items() if wanted.get(name) != process]
        await asyncio.gather(*(self._running[name][1].stop() for name in stale))
        self._running = {name: each for name, each in self._running.items() if name not in stale}
        for name in wanted.keys() - self._running.keys():
            start = partial(Child.start, wanted[name].command, wanted[name].environment)
            self._running[name] = wanted[name], await Supervised.start(name, start)

    async def healthy(self) -> None:
        settings = self.site.settings
        while not (failed := [name for name, (_, each) in self._running.items() if each.has_failed]):
            with suppress(FleetError, RedisError, OSError):
                # Redis also counts workers elsewhere, and those that were killed a moment ago.
                socket.create_connection((settings.host, settings.port), timeout=1).close()
                return await check_health(self.bus, (ROUTER, HANDOFF, NOTIFIER))
            await asyncio.sleep(0.02)
        raise FleetError(f"The fleet did not start: its {failed[0]} process failed, as it says above.")

    async def follow_saves(self, applied: object) -> None:
        """Applies the charter and `.env` on each save. If either is wrong, the last good ones stay."""
        seen = applied
        while True:
            await asyncio.sleep(_WATCH_S)
            before, seen = seen, saves(self.site)
            # A file that is still being written has changed again by the next look.
            if seen == applied or seen != before:
                continue
            applied = seen
            try:
                charter = load_charter(self.site.settings.fleet)
                self.site = self.site.reloaded()
            except FleetError as mistake:
                logger.warning("The last good charter stays in force.\n%s", mistake)
            else:
                await self.apply(charter)


def saves(site: Site) -> object:
    """Changes whenever the charter or the `.env` beside it is saved."""
    stamps = []
    for file in (site.settings.fleet, site.settings.fleet.with_name(".env")):
        with suppress(OSError):
            stat = file.stat()
            stamps.append((stat.st_ino, stat.st_mtime_ns, stat.st_size))
    return stamps


@asynccontextmanager
async def running_fleet(site: Site) -> AsyncIterator[Fleet]:
    settings = site.settings
    charter = load_charter(settings.fleet)
    async with AsyncExitStack() as stack:
        embedded = None if settings.redis_url else await stack.enter_async_context(embedded_redis(site.home))
        _check_port(settings.host, settings.port)
        with interruptible():
            encoder = chosen_folder(settings, charter.router)
        if embedded:
            stack.push_async_callback((await Supervised.start("redis", embedded.start)).stop)
        bus = await stack.enter_async_context(site.bus())
        for risk in await risks(bus.redis):
            logger.warning("%s", risk)
        metrics = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fleetbus-metrics-")))
        fleet = Fleet(site, bus, encoder, metrics)
        stack.push_async_callback(fleet.run, {})
        await fleet.apply(charter)
        await fleet.healthy()
        yield fleet


def _check_port(host: str, port: int) -> None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            raise cannot_listen(host, port, error) from None
