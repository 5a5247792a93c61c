"""A trail, found from whatever id a person has to hand."""

import re
from typing import Any

from schemas.envelope import AnyEvent, position
from schemas.errors import FleetError
from schemas.events.handoffs import handoff_id
from schemas.wiring import ticket_listing
from services.desk import handoffs
from services.desk.caller import Caller, iso, trail_of

EVENT_ID = re.compile(r"[0-9]{13}-[0-9]{1,18}")


async def read(caller: Caller, name: str, at: str | None = None) -> list[dict[str, Any]]:
    """From the id of a trail, handoff, ticket, message or event. `at` is the last event wanted."""
    for trails in await _meanings(caller, name):
        if shown := await _visible(caller, trails):
            if at and at not in (event["id"] for event in shown):
                raise FleetError(f"There is no event '{at[:40]}' in this trail.", "unknown")
            return [event for event in shown if not at or position(event["id"]) <= position(at)]
    sentence = f"There is no trail, handoff, ticket or message '{name[:80]}' that you may see."
    raise FleetError(sentence, "unknown")


def describe(event: AnyEvent, *, visible: bool = True) -> dict[str, Any]:
    return {
        "id": event.id,
        "type": event.data.type,
        "time": iso(event.time),
        "actor": event.actor,
        "person": event.person,
        "cause": event.cause,
        "trail": event.trail,
        "private": not visible,
        "data": event.data.model_dump(mode="json", exclude_none=True) if visible else {},
    }


async def _meanings(caller: Caller, name: str) -> list[set[str]]:
    """The trails that the name could stand for, the likeliest reading first."""
    log = caller.bus.log
    handoff = {each.trail for each in await handoffs.load(caller, [handoff_id(name) or ""])}
    ticket = {event.trail for event in await log.listed(ticket_listing(name))}
    event = {each.trail for each in await log.get([name] if EVENT_ID.fullmatch(name) else [])}
    message = {trail_of(caller.scoped(name))}
    # A bare number is sooner a ticket's than a handoff's.
    return [ticket, message, handoff] if name.isdigit() else [handoff, {name}, ticket, message, event]


async def _visible(caller: Caller, trails: set[str]) -> list[dict[str, Any]]:
    events = {event.id: event for trail in trails for event in await caller.bus.log.trail(trail)}
    # An answer or a follow-up joins an earlier request's trail, which is the one worth seeing.
    for trail in {event.trail for event in events.values() if event.via in trails} - trails:
        events |= {event.id: event for event in await caller.bus.log.trail(trail)}
    audiences = {reader for event in events.values() for reader in event.audience}
    named = await handoffs.in_audience(caller, audiences)
    shown = [
        describe(events[event_id], visible=caller.is_among(events[event_id].audience, named))
        for event_id in sorted(events, key=position)
    ]
    return [] if all(event["private"] for event in shown) else shown
