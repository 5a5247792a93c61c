"""Finds the events that text came in. Damaged ones are passed over."""

from collections.abc import AsyncIterator

from pydantic_core import from_json

from bus.codec import Stored
from bus.core import Bus
from bus.step import trail_listing
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events.chat import MessageHeard
from schemas.events.handoffs import handoff_id
from schemas.events.messages import MessageReceived
from services.cli.records.prose import prose_in
from services.desk.caller import Caller, trail_of
from services.desk.trails import EVENT_ID
from services.views.handoffs import HANDOFFS


async def of_message(caller: Caller, name: str) -> list[Stored]:
    """The event that the text first came in, then its author's own copies of it."""
    log, name = caller.bus.log, name.strip()
    handoff = await caller.bus.get(HANDOFFS, handoff_id(name) or "")
    ids = [name] if EVENT_ID.fullmatch(name) else list(handoff.context_in) if handoff else []
    for trail in (name, trail_of(caller.scoped(name))):
        ids = ids or await log.ids(trail_listing(trail), 0, 0)
    if not (found := await log.stored(ids)):
        advice = "Find its event's id with `fleetbus trail` or `fleetbus events`"
        raise FleetError(f"There is no message '{name[:80]}'. {advice}.", "unknown")
    while cause := (first := log.decode(found[0])).cause:
        earlier = await log.stored([cause])
        if not (earlier and caller.bus.log.decode.if_sound(earlier[0]) and _is_copy(found[0], earlier[0])):
            break
        found = earlier + found
    copies = [event.id for event in await effects_of(caller.bus, found[0]) if event.actor == first.actor]
    return found + await log.stored(copies)


async def readable_log(bus: Bus, until: str = "+") -> AsyncIterator[tuple[Stored, AnyEvent]]:
    async for page in bus.log.scan(until=until):
        for stored in page:
            if event := bus.log.decode.if_sound(stored):
                yield stored, event


async def effects_of(bus: Bus, cause: Stored) -> list[AnyEvent]:
    """The readable events that it caused in its own trail."""
    trail = await bus.log.stored(await bus.log.ids(trail_listing(bus.log.decode(cause).trail)))
    return [event for each in trail if (event := bus.log.decode.if_sound(each)) and event.cause == cause.id]


def _is_copy(stored: Stored, cause: Stored) -> bool:
    # A file or a voice note is heard with no words.
    if (stored.type, cause.type) == (MessageReceived.type, MessageHeard.type):
        return True
    return not set(prose_in(from_json(stored.json))).isdisjoint(prose_in(from_json(cause.json)))
