"""Ingress: a source that listens on each bot account, and a doer that reads threads and files."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bus.core import Bus
from bus.handlers import Doer
from schemas.wiring import INGRESS
from services.ingress.intake import Intake
from services.ingress.listener import listen
from services.platforms.accounts import Accounts


@asynccontextmanager
async def running(bus: Bus, accounts: Accounts) -> AsyncIterator[Doer]:
    listening = asyncio.create_task(listen(bus, accounts))
    try:
        # A voice message holds a slot until it is transcribed.
        yield Doer(INGRESS, Intake(bus, accounts).read, slots=256)
    finally:
        listening.cancel()
        await asyncio.wait([listening])
