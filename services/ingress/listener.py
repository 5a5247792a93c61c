"""Keeps one account's socket open, and catches up after each gap."""

import asyncio
import logging
import random
from contextlib import nullcontext

from prometheus_client import Counter
from redis.exceptions import RedisError
from tenacity import AsyncRetrying, before_sleep_log, retry_if_exception_type, wait_exponential

from bus.connection import explain
from bus.core import Bus
from schemas.errors import FleetError
from services.ingress.asides import Asides
from services.ingress.catching_up import CatchUp, PutOff
from services.ingress.gate import Gate
from services.ingress.lease import leased
from services.platforms.accounts import Accounts
from services.platforms.errors import Misconfigured, PlatformError, TryAgain
from services.platforms.model import Platform

FIRST_PAUSE_S, LONGEST_PAUSE_S, MISCONFIGURED_PAUSE_S = 0.25, 30.0, 60.0
_STEADY_S = 10

_BREAKS = Counter("fleetbus_chat_disconnections", "Connections lost or refused.", ["account", "cause"])
_log = logging.getLogger(__name__)


async def listen(bus: Bus, accounts: Accounts) -> None:
    """A charter file that was saved with a mistake is waited out."""
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(Misconfigured),
        wait=wait_exponential(max=LONGEST_PAUSE_S),
        before_sleep=before_sleep_log(_log, logging.ERROR),
    )
    async for attempt in retrying:
        with attempt:
            await asyncio.gather(*[_Listener(bus, accounts, key).run() for key in accounts.keys])


class _Listener:
    def __init__(self, bus: Bus, accounts: Accounts, key: str) -> None:
        self._bus, self._accounts, self._key = bus, accounts, key
        self._gate = Gate(bus, accounts, key)
        self._put_off: PutOff = {}

    async def run(self) -> None:
        pause_s, clock = FIRST_PAUSE_S, asyncio.get_running_loop().time
        while True:
            began = clock()
            # As a task of its own, so that an error while it is being cancelled cannot hide the cancellation.
            (caught,) = await asyncio.gather(self._listen(), return_exceptions=True)
            error = caught.exceptions[0] if isinstance(caught, ExceptionGroup) else caught
            pause_s = FIRST_PAUSE_S if clock() - began > _STEADY_S else min(2 * pause_s, LONGEST_PAUSE_S)
            await asyncio.sleep(max(self._report(error), pause_s * random.uniform(0.5, 1)))

    async def _listen(self) -> None:
        """It ends only in an error. After one from Redis too, the catch-up finds what was not stored."""
        platform = self._accounts[self._key]
        # What this replica put off is found by the catch-up of the one that listens now.
        alone = leased(self._bus, self._key, self._put_off.clear)
        async with alone if platform.spreads_messages else nullcontext():
            await self._hear(platform)

    async def _hear(self, platform: Platform) -> None:
        catch_up = await CatchUp.prepare(self._bus, platform, self._key, self._gate)
        await self._gate.prepare()
        async with asyncio.TaskGroup() as tasks, platform.listen() as messages:
            _log.info("Listening on %s.", self._key)
            catch_up.start(tasks, self._put_off)
            asides = Asides(self._gate, catch_up.is_next)
            tasks.create_task(asides.run())
            async for message in messages:
                await asides.hear(message)

    def _report(self, error: BaseException | None) -> float:
        """Returns the shortest wait."""
        cause = error.code if isinstance(error, PlatformError) else type(error).__name__
        _BREAKS.labels(self._key, cause).inc()
        # An unforeseen error's own words could hold a token.
        known = explain(error) if isinstance(error, RedisError) else error
        said = str(known) if isinstance(known, FleetError) else f"{cause}."
        level = logging.WARNING if isinstance(error, TryAgain | RedisError) else logging.ERROR
        _log.log(level, "Not listening on %s: %s", self._key, said)
        if isinstance(error, Misconfigured):
            return MISCONFIGURED_PAUSE_S
        return error.after_s if isinstance(error, TryAgain) else 0
