"""Names for effects outside, which stay the same when a restored fleet does unfinished work again.

That work gets new event ids. So an effect is named by its trail, the act that led to it, and its place
among its like. Where that place cannot be counted, it is named by its id, which no other effect has.
"""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from bus.backup import last_restore
from bus.core import Bus
from bus.step import trail_listing
from schemas.envelope import AnyEvent, Event, position
from schemas.events.jobs import JobFellDue
from schemas.events.messages import Said
from schemas.events.tools import ToolRequested
from services.views.access import is_agent

LONGEST_TRAIL = 1000
"""The most events that are read to name one effect."""


class Effect(NamedTuple):
    key: str
    tried_ms: int | None
    """The time of the backup, if the fleet that it was taken from may have had this effect since."""


async def of_post(bus: Bus, said: Event[Said]) -> Effect:
    def likeness(event: Event[Said]) -> object:
        # A model that is asked again puts the same answer in other words.
        return event.data.conversation, event.actor if is_agent(event.actor) else event.data.text

    # It ends with the post as the log has it: what is posted may have been reworded for its room.
    if trail := await _trail_up_to(bus, said):
        return await _by_place(bus, trail, likeness)
    return await _by_id(bus, said, said.id)


async def of_call(bus: Bus, request: Event[ToolRequested]) -> Effect:
    call = request.data.call
    # An approval requests it a second time, and may be given again after a restore.
    for count, each in enumerate(trail := await _trail_up_to(bus, request), 1):
        if isinstance(each.data, ToolRequested) and each.data.call == call:
            return await _by_place(bus, trail[:count], lambda it: (it.data.dialogue, it.data.call.tool))
    return await _by_id(bus, request, call.key)


async def _trail_up_to(bus: Bus, event: AnyEvent) -> list[AnyEvent]:
    """Empty if that is too long, or holds a damaged event: without it, a place could be given twice."""
    ids = await bus.log.ids(trail_listing(event.trail), 0, LONGEST_TRAIL - 1)
    wanted = ids[: ids.index(event.id) + 1] if event.id in ids else []
    events = await _sound(bus, wanted)
    return [each for each in events if each.trail == event.trail] if len(events) == len(wanted) else []


async def _by_place(bus: Bus, trail: list[AnyEvent], likeness: Callable[[Any], object]) -> Effect:
    """The effect of the trail's last event."""
    event, origins = trail[-1], _origins(trail)
    origin = origins[event.id]
    act, like = _act(origin), likeness(event)
    place = sum(
        type(each.data) is type(event.data) and _act(origins[each.id]) == act and likeness(each) == like
        for each in trail[:-1]
    )
    key = _key(event.trail, act, event.data.type, like, place)
    return Effect(key, await _tried_ms(bus, origin.id, origin.via))


async def _by_id(bus: Bus, event: AnyEvent, name: str) -> Effect:
    return Effect(_key(event.trail, name), await _tried_ms(bus, event.id, event.trail))


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _origins(trail: list[AnyEvent]) -> dict[str, AnyEvent]:
    """For each event, the one that it follows from: a person's, one from another trail, or the first."""
    origins: dict[str, AnyEvent] = {}
    for event in trail:
        origins[event.id] = origins.get(event.cause or "") or (event if _act(event) else trail[0])
    return origins


def _act(origin: AnyEvent) -> str:
    """Only a person's own event keeps its id through a restore."""
    return origin.via or ("" if ":" in origin.actor else origin.id)


async def _tried_ms(bus: Bus, event_id: str, trail: str | None) -> int | None:
    """The work began with this event, or with this trail's first. Was that in the backup, or due since?"""
    if not (restored := await last_restore(bus)):
        return None
    ids = [event_id, *(await bus.log.ids(trail_listing(trail), 0, 0) if trail else ())]
    beginnings = await _sound(bus, ids)
    causes = [each.cause for each in beginnings if each.cause]
    was_unfinished = min(map(position, ids + causes)) <= position(restored.last) or any(
        isinstance(each.data, JobFellDue) and each.data.due <= restored.at
        for each in beginnings + await _sound(bus, causes)
    )
    return position(restored.last)[0] if was_unfinished else None


async def _sound(bus: Bus, ids: list[str]) -> list[AnyEvent]:
    return [event for each in await bus.log.stored(ids) if (event := bus.log.decode.if_sound(each))]
