"""Ingress: a source that listens on each bot account, and a doer that reads threads and files."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from bus.core import Bus
from bus.handlers import Doer, Worker
from schemas.charter_file import LocalCharter
from schemas.wiring import INGRESS
from services.hosting import Host
from services.ingress.intake import Intake
from services.ingress.listener import listen
from services.platforms.accounts import Accounts


async def make(host: Host) -> list[Worker]:
    accounts = Accounts(LocalCharter(host.settings.fleet).current, host.environment)
    await host.resources.enter_async_context(aclosing(accounts))
    return [await host.resources.enter_async_context(_running(host.bus, accounts))]


@asynccontextmanager
async def _running(bus: Bus, accounts: Accounts) -> AsyncIterator[Doer]:
    listening = asyncio.create_task(listen(bus, accounts))
    try:
        # A voice message holds a slot until it is transcribed.
        yield Doer(INGRESS, Intake(bus, accounts).read, slots=256)
    finally:
        listening.cancel()
        await asyncio.wait([listening])
