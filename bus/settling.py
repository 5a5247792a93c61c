"""Turns deliveries into steps: runs the handler, and decides what a failure leads to."""

import logging
import random
import traceback
from collections.abc import Sequence

from bus.codec import Entry, NewerFormat
from bus.connection import ArchiveAway, is_outage, persist
from bus.core import Bus
from bus.handlers import TRAIL, Decider, Doer, Hopeless, Output, Retry
from bus.metrics import QueueMetrics
from bus.queue import Delivery
from bus.step import Step
from bus.views import Cell, Missing, State
from schemas.envelope import AnyEvent, Event, position
from schemas.errors import FleetError
from schemas.events.operations import WorkFailed

MIN_ATTEMPTS = 3
MAX_ABANDONED = 10
FIRST_DELAY_S, LONGEST_DELAY_S = 0.5, 300

logger = logging.getLogger(__name__)


class Settler:
    def __init__(self, bus: Bus, queue: str, metrics: QueueMetrics) -> None:
        self._bus, self._queue, self._metrics = bus, queue, metrics

    async def decide(self, decider: Decider, deliveries: list[Delivery]) -> list[Step]:
        """Each run goes as far as the loaded records allow; then what all of them lack is loaded at once."""
        state = State()
        steps = [self._bus.step().ack(self._queue, delivery.id) for delivery in deliveries]
        unfinished = [(step, delivery, 0) for step, delivery in zip(steps, deliveries, strict=True)]
        while unfinished:
            lacking: set[Cell] = set()
            runs, unfinished = unfinished, []
            for step, delivery, done in runs:
                try:
                    for entry in delivery.run[done:]:
                        self._decide_one(decider, entry, delivery, step, state)
                        done += 1
                except Missing as missing:
                    state.undo()
                    lacking.update(missing.cells)
                    unfinished.append((step, delivery, done))
                else:
                    step.release(self._queue, delivery.run[0].key, done - 1)
            if lacking:
                await self._bus.load(state, lacking)
        return steps

    async def do(self, doer: Doer, delivery: Delivery) -> list[Step]:
        (entry,) = delivery.run
        try:
            # A failover must not take back an event that has had an effect outside.
            await self._bus.server.replicated(self._bus.keys.queue(self._queue), delivery.id)
            outputs = await doer.do(self._open(entry, delivery))
            return await self._finish(delivery, outputs)
        except NewerFormat:
            raise
        except Exception as error:
            if (delay_s := await self._retry_delay(entry, error)) is None:
                return await self._finish(delivery, [self._dead_letter(delivery, entry, error)])
            self._metrics.retries.inc()
            logger.info(
                "%s will retry %s in %.1f s: %s", self._queue, entry.event.id, delay_s, _reason(error)
            )
            again = entry._replace(failures=entry.failures + 1)
            return [
                self._bus.step().ack(self._queue, delivery.id).park(self._queue, again, int(delay_s * 1000))
            ]

    def _decide_one(
        self, decider: Decider, entry: Entry, delivery: Delivery, step: Step, state: State
    ) -> None:
        try:
            step.emit(decider.decide(state, self._open(entry, delivery)), state)
        except NewerFormat:
            raise
        except Exception as error:
            # Pure code fails the same way every time, so there is no retry.
            state.undo()
            step.emit([self._dead_letter(delivery, entry, error)], state)

    def _open(self, entry: Entry, delivery: Delivery) -> AnyEvent:
        # Cleared first: if this one is unreadable, its lines must not name the last one's trail.
        TRAIL.set(None)
        event = self._bus.log.decode(entry.event)
        TRAIL.set(event.trail)
        if delivery.abandoned >= MAX_ABANDONED:
            raise Hopeless(f"{delivery.abandoned} workers took it and none finished.")
        return event

    async def _finish(self, delivery: Delivery, outputs: Sequence[Output]) -> list[Step]:
        def plan(state: State) -> Step:
            step = self._bus.step().ack(self._queue, delivery.id)
            return step.emit(outputs, state).release(self._queue, delivery.run[0].key)

        return [await persist(lambda: self._bus.read(plan))]

    async def _retry_delay(self, entry: Entry, error: Exception) -> float | None:
        if is_outage(error):
            return 4 * FIRST_DELAY_S if isinstance(error, ArchiveAway) else 0
        if isinstance(error, Hopeless | FleetError):
            return None
        patience_s, after_s = (error.patience_s, error.after_s) if isinstance(error, Retry) else (0, 0)
        age_s = (await persist(self._bus.now) - position(entry.event.id)[0]) / 1000
        if entry.failures + 1 >= MIN_ATTEMPTS and age_s >= patience_s:
            return None
        back_off = min(FIRST_DELAY_S * 2.0 ** min(entry.failures, 20), LONGEST_DELAY_S)
        return max(after_s, back_off * random.uniform(0.75, 1))

    def report(self, delivery: Delivery) -> None:
        """Only after the commit: a replica that has lost its lease fails on state that has moved on."""
        for stored, error in delivery.given_up.items():
            self._metrics.failures.inc()
            logger.error("%s gave up on %s (%s): %s", self._queue, stored.id, stored.type, _reason(error))
            if not isinstance(error, Retry | Hopeless | FleetError):
                logger.error("%s", "".join(traceback.format_tb(error.__traceback__)))

    def _dead_letter(self, delivery: Delivery, entry: Entry, error: Exception) -> AnyEvent:
        stored, reason = entry.event, _reason(error)
        delivery.given_up[stored] = error
        data = WorkFailed(
            queue=self._queue,
            key=entry.key,
            event=stored.id,
            event_type=stored.type,
            reason=reason,
            attempts=entry.failures + 1,
        )
        actor = f"worker:{self._queue}"
        try:
            return self._bus.log.decode(stored).then(data, actor)
        except FleetError:
            return Event(data, stored.id, actor, cause=stored.id)


def _reason(error: Exception) -> str:
    """An unforeseen error's own words could hold a secret or a message, so only its kind is kept."""
    return (
        str(error)
        if isinstance(error, Retry | Hopeless | FleetError)
        else f"{type(error).__name__} in the worker."
    )
