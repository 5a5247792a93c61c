"""The one loop that every worker runs in: read, lease, settle, commit, measure, drain."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress

from pydantic import ValidationError
from redis.exceptions import RedisError, ResponseError

from bus.connection import persist
from bus.core import Bus
from bus.handlers import Decider, Worker
from bus.metrics import QueueMetrics
from bus.queue import LEASE_MS, Delivery, Queue
from bus.settling import Settler
from bus.sharing import BATCH
from bus.step import Step
from bus.timers import fire_timers

DRAIN_S = 10

logger = logging.getLogger(__name__)


async def serve(bus: Bus, workers: Iterable[Worker], stop: asyncio.Event, lease_ms: int = LEASE_MS) -> None:
    """Runs the workers until `stop` is set, then lets them finish what they hold."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for worker in workers:
                tasks.create_task(_Replica(bus, worker, Queue(bus, worker.queue, lease_ms)).run(stop))
            timers = tasks.create_task(fire_timers(bus))
            await stop.wait()
            timers.cancel()
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None


class _Replica:
    def __init__(self, bus: Bus, worker: Worker, queue: Queue) -> None:
        self._bus, self._worker, self._queue = bus, worker, queue
        self._metrics = QueueMetrics(worker.queue)
        self._settler = Settler(bus, worker.queue, self._metrics)
        # A decider works on one batch while Redis commits another.
        self._slots = 3 * BATCH if isinstance(worker, Decider) else worker.slots
        self._held: set[str] = set()
        self._jobs: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()
        self._beat_ms = queue.lease_ms // 5

    async def run(self, stop: asyncio.Event) -> None:
        try:
            await self._serve(stop)
        finally:
            # After an error too, or a worker that is too old would wear its entries down to dead letters.
            with suppress(RedisError):
                await self._queue.leave()

    async def _serve(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            renewal = tasks.create_task(self._renew())
            intake = tasks.create_task(self._take(tasks))
            await stop.wait()
            intake.cancel()
            if self._jobs:
                await asyncio.wait(self._jobs, timeout=DRAIN_S)
            for task in (renewal, *self._jobs):
                task.cancel()

    async def _renew(self) -> None:
        while True:
            await self._queue.renew(self._held)
            await asyncio.sleep(self._beat_ms / 1000)

    async def _take(self, tasks: asyncio.TaskGroup) -> None:
        next_sweep = 0.0
        while True:
            while len(self._held) >= self._slots:
                self._freed.clear()
                await self._freed.wait()
            room = min(self._slots - len(self._held), BATCH)
            under_way = frozenset(self._held)
            if time.monotonic() < next_sweep:
                taken = await self._queue.read(room, self._beat_ms)
            elif taken := await self._queue.claim(room):
                self._metrics.claims.inc(len(taken))
            else:
                next_sweep = time.monotonic() + self._beat_ms / 1000
            # After an outage or a lost group, Redis may hand out work that was under way here.
            taken = [delivery for delivery in taken if delivery.id not in under_way]
            self._held.update(delivery.id for delivery in taken)
            for batch in (
                [taken] if taken and isinstance(self._worker, Decider) else ([each] for each in taken)
            ):
                job = tasks.create_task(self._work(batch))
                self._jobs.add(job)
                job.add_done_callback(self._jobs.discard)
            if len(taken) < room:
                # Nothing more waits, so the new jobs start and send their first reads before we ask again.
                await asyncio.sleep(0)
                await asyncio.sleep(0)

    async def _work(self, batch: list[Delivery]) -> None:
        started = time.perf_counter()
        try:
            steps = await persist(lambda: self._settle(batch))
            firsts = await persist(lambda: self._bus.commit(steps))
            for delivery in compress(batch, firsts):
                self._settler.report(delivery)
            self._metrics.handled.inc(sum(len(delivery.run) for delivery in batch))
            self._metrics.seconds.observe(time.perf_counter() - started)
        except (ResponseError, ValidationError) as error:
            # Stored data is damaged. The leases run out, and the entries are tried again.
            cause = error if isinstance(error, ResponseError) else "a view's record is unreadable"
            logger.error("%s cannot commit: %s. Run: fleetbus replay --verify", self._queue.name, cause)
        finally:
            self._held.difference_update(delivery.id for delivery in batch)
            self._freed.set()

    async def _settle(self, batch: list[Delivery]) -> list[Step]:
        if isinstance(self._worker, Decider):
            await self._queue.extend_runs(batch)
            return await self._settler.decide(self._worker, batch)
        return await self._settler.do(self._worker, batch[0])
