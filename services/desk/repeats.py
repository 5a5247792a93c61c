"""Names for effects outside, which stay the same when a restored fleet does unfinished work again.

That work gets new event ids. So an effect is named by its trail, the person's act that led to it, and its
place among its like.
"""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from bus.backup import Restored, last_restore
from bus.core import Bus
from schemas.envelope import AnyEvent, Event, position
from schemas.events.jobs import JobFellDue
from schemas.events.messages import Said
from schemas.events.tools import ToolRequested
from services.views.access import is_agent


class Effect(NamedTuple):
    key: str
    tried_ms: int | None
    """The time of the backup, if the fleet that it was taken from may have had this effect since."""


async def of_post(bus: Bus, said: Event[Said]) -> Effect:
    def likeness(event: Event[Said]) -> object:
        # A model that is asked again puts the same answer in other words.
        return event.data.conversation, event.actor if is_agent(event.actor) else event.data.text

    trail = await bus.log.trail(said.trail)
    # As the log has it: what is posted may have been reworded for its room.
    return await _effect(bus, trail, next(each for each in trail if each.id == said.id), likeness)


async def of_call(bus: Bus, request: Event[ToolRequested]) -> Effect:
    trail, call = await bus.log.trail(request.trail), request.data.call
    # An approval requests it a second time, and may be given again after a restore.
    first = next(each for each in trail if isinstance(each.data, ToolRequested) and each.data.call == call)
    return await _effect(bus, trail, first, lambda event: (event.data.dialogue, event.data.call.tool))


async def _effect(
    bus: Bus, trail: list[AnyEvent], event: AnyEvent, likeness: Callable[[Any], object]
) -> Effect:
    origins = _origins([each for each in trail if each.trail == event.trail])
    origin, like = origins[event.id], likeness(event)
    place = [
        each.id
        for each in trail
        if type(each.data) is type(event.data) and origins.get(each.id) is origin and likeness(each) == like
    ].index(event.id)
    act = (origin.via or origin.id) if _is_a_persons(origin) else ""
    key = hashlib.sha256(repr((event.trail, act, event.data.type, like, place)).encode()).hexdigest()[:24]
    restored = await last_restore(bus)
    if restored and _was_unfinished(origin, trail, restored):
        return Effect(key, position(restored.last)[0])
    return Effect(key, None)


def _origins(events: list[AnyEvent]) -> dict[str, AnyEvent]:
    """For each of a trail's events, the person's act that it follows from, or else the trail's start."""
    origins: dict[str, AnyEvent] = {}
    for event in events:
        origins[event.id] = origins.get(event.cause or "") or (event if _is_a_persons(event) else events[0])
    return origins


def _is_a_persons(event: AnyEvent) -> bool:
    return ":" not in event.actor


def _was_unfinished(origin: AnyEvent, trail: list[AnyEvent], restored: Restored) -> bool:
    is_a_missed_run = any(
        isinstance(each.data, JobFellDue) and each.data.due <= restored.at for each in trail
    )
    return is_a_missed_run or position(origin.cause or origin.id) <= position(restored.last)
