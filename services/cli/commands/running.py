import asyncio
import logging
import re
from contextlib import suppress
from typing import Annotated

import typer

from bus.server import risks
from schemas.charter import OPERATOR
from schemas.charter_file import load_charter
from schemas.errors import suggestion
from services.cli.running.fleet import running_fleet, saves
from services.cli.running.host import WORKERS, run_workers
from services.cli.running.logs import log_to_stderr
from services.cli.running.publishing import publish_charter
from services.cli.site import Site
from services.cli.terminal import command, say
from services.desk import sign_in
from services.signals import stop_signal
from services.views.charters import charter_version, current_charter

logger = logging.getLogger(__name__)


@command
async def up() -> None:
    log_to_stderr("fleetbus")
    running = asyncio.create_task(_run(Site.load()))
    # Only the first signal cancels, so that a second cannot cut the drain short.
    stopping = asyncio.create_task(stop_signal().wait())
    stopping.add_done_callback(lambda _: running.cancel())
    with suppress(asyncio.CancelledError):
        await running


async def _run(site: Site) -> None:
    settings, applied = site.settings, saves(site)
    async with running_fleet(site) as fleet:
        token = "FLEETBUS_TOKEN" if settings.token else site.home.folder / "token"
        address = sign_in.address(settings)
        say(f"fleetbus is up at {address}. Ctrl-C stops it.")
        link = await sign_in.link(fleet.bus, OPERATOR, address)
        say(f"  Sign in to the dashboard: {link}")
        say(f"  That link works once, within {sign_in.LINK_MINUTES} minutes. For another: fleetbus dashboard")
        if fleet.refused:
            say(f"  {settings.fleet} was refused, as it says above, so an earlier charter is in force.")
            say("  For another company, set FLEETBUS_HOME to a new folder, or use another Redis.")
        else:
            say(f"  The charter is {settings.fleet}; saving it applies it.")
        say(f"  The operator's token is in {token}.")
        first = next(iter((await fleet.bus.read(current_charter)).departments.values()))
        request = re.sub(r"[^\w ,.'-]+", " ", first.owns[0])  # It will be pasted into a shell.
        say(f'  From another terminal in this folder, try: fleetbus ask "{request}"')
        await fleet.follow_saves(applied)


@command
async def worker(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help=f"Any of: {', '.join(WORKERS)}.")],
    department: Annotated[
        list[str] | None, typer.Option(help="For `agent`: serve only this department or profile.")
    ] = None,
) -> None:
    for name in names:
        if name not in WORKERS:
            raise typer.BadParameter(f"There is no worker '{name}'. {suggestion(name, WORKERS)}")
    if department and "agent" not in names:
        raise typer.BadParameter("--department is for the `agent` worker.")
    log_to_stderr("fleetbus")
    site, stop = Site.load(), stop_signal()
    async with site.bus() as bus:
        for risk in await risks(bus.redis):
            logger.warning("%s", risk)
        # A worker's file may be out of date, so it only ever gives an empty fleet its first charter.
        if not await bus.read(charter_version) and site.settings.fleet.exists():
            await publish_charter(bus, load_charter(site.settings.fleet))
        logger.info("Running: %s.", ", ".join(names))
        await run_workers(site, bus, list(dict.fromkeys(names)), stop, department or ())
