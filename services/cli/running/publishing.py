"""Publishes a charter as an event, so that every worker and trail agrees on its version."""

import asyncio

from bus.core import Bus
from bus.worker import serve
from schemas.charter import OPERATOR, Charter
from schemas.envelope import Event
from schemas.errors import FleetError
from schemas.events.operations import CharterRefused, CharterSubmitted
from services import handoff
from services.desk.caller import new_trail
from services.views.charters import charter_version

_PATIENCE_S = 60


async def publish_charter(bus: Bus, charter: Charter) -> bool:
    """Whether it differs from the one that was in force."""
    if await bus.read(charter_version) == charter.version:
        return False
    content = charter.model_dump(mode="json", exclude_defaults=True)
    event = Event(CharterSubmitted(version=charter.version, charter=content), new_trail(), OPERATOR, OPERATOR)
    request = await bus.publish(event, once=f"charter:{event.trail}")
    # The handoff writer decides. This process is one of its replicas meanwhile, so none need be running.
    stop = asyncio.Event()
    replica = asyncio.create_task(serve(bus, [handoff.WORKER], stop))
    try:
        outcome = await bus.log.outcome(request, _PATIENCE_S)
    finally:
        stop.set()
        await replica
    if outcome is None:
        raise FleetError(
            "The charter waits behind other work, and will be applied in its turn.", "unavailable"
        )
    if isinstance(outcome.data, CharterRefused):
        raise FleetError(outcome.data.sentence, "conflict")
    return True
