"""Opening, changing and reading handoffs. The rules are the handoff writer's; this asks it and waits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from bus.views import State
from schemas import limits
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events import handoffs as events
from schemas.events.handoffs import OPEN, STATUSES, Verb, handoff_id
from services.desk.caller import Caller, iso, trail_of
from services.desk.requests import Change, HandoffQuery, NewHandoff
from services.views.handoffs import HANDOFFS, Handoff, index

OUTCOME_PATIENCE_S = 8


@dataclass(frozen=True)
class Outcome:
    kind: Literal["opened", "repeated", "changed", "pending"]
    body: dict[str, Any]
    """The handoff; or while it is pending, the request's id."""


async def open_handoff(caller: Caller, new: NewHandoff) -> Outcome:
    # An agent always asks in its department's name.
    origin = new.origin or (None if caller.person else min(caller.departments))
    request = events.HandoffRequested(
        to=caller.charter.department(new.to),
        title=new.title,
        text=new.context,
        origin=caller.charter.department(origin) if origin else None,
        ticket_id=new.ticket_id or None,
        ticket_url=caller.charter.tools.ticket_url(new.ticket_id),
        parent=handoff_id(new.parent) or new.parent or None,
        conversation=caller.own(new.conversation) if new.conversation else None,
    )
    once = f"handoff:{caller.own(new.id) if new.id else caller.new_id()}"
    return await _ask(caller, caller.event(request, trail_of(once)), once, may_be_repeat=bool(new.id))


async def change(caller: Caller, name: str, verb: Verb, said: Change) -> Outcome:
    handoff = await caller.bus.get(HANDOFFS, handoff_id(name) or "")
    if handoff is None:
        raise FleetError(f"There is no handoff {name[:40]}.", "unknown")
    request = events.ChangeRequested(
        handoff=handoff.id, verb=verb, note=said.note or None, to=said.to or None
    )
    once = f"change:{caller.new_id()}"
    # A stranger's request is refused in a trail of its own, so that it leaves no mark on this one.
    inside = caller.event(request, handoff.trail, (f"handoff:{handoff.id}",))
    return await _ask(caller, inside if caller.sees(handoff) else caller.event(request, trail_of(once)), once)


async def show(caller: Caller, name: str) -> dict[str, Any]:
    handoff = await caller.bus.get(HANDOFFS, handoff_id(name) or "")
    if handoff is None or not caller.sees(handoff):
        raise FleetError(f"There is no handoff {name[:40]} that you may see.", "unknown")
    history = [
        {"type": data.type, "time": iso(event.time), "actor": event.actor, "note": data.note}
        for event in await caller.bus.log.trail(handoff.trail)
        if isinstance(data := event.data, events.HandoffEvent) and data.handoff == handoff.id
    ]
    return (await _described(caller, [handoff]))[0] | {"history": history}


async def page(caller: Caller, query: HandoffQuery) -> dict[str, Any]:
    """Newest first. `department` is the owner."""
    owner = caller.charter.department(query.department) if query.department else None
    statuses = STATUSES if query.status == "" else OPEN if query.status == "open" else (query.status,)
    if caller.admin or owner in caller.departments:
        scopes = [f"to:{owner}" if owner else "all"]
    else:
        sides = ("from",) if owner else ("from", "to")
        scopes = [f"by:{caller.actor}", *(f"{side}:{name}" for name in caller.departments for side in sides)]
    indexes = [index(scope, status) for scope in scopes for status in statuses]
    limit, below = min(query.limit, limits.PAGE_SIZE), query.cursor
    found: list[Handoff] = []
    while len(found) <= limit and (top := await caller.bus.highest(indexes, below, limit + 1)):
        below = top[-1][1]
        # The record is read after the index, and may have moved on since.
        found += [
            handoff
            for handoff in await load(caller, [name for name, _ in top])
            if owner in (None, handoff.to) and handoff.status in statuses and caller.sees(handoff)
        ]
    cursor = str(found[limit - 1].number) if len(found) > limit else None
    return {"handoffs": await _described(caller, found[:limit]), "next": cursor}


async def load(caller: Caller, ids: Sequence[str]) -> list[Handoff]:
    def records(state: State) -> list[Handoff]:
        state.need(*((HANDOFFS, name) for name in ids))
        return [handoff for name in ids if (handoff := state.get(HANDOFFS, name))]

    return await caller.bus.read(records)


async def _ask(caller: Caller, request: AnyEvent, once: str, *, may_be_repeat: bool = False) -> Outcome:
    log = caller.bus.log
    request_id = await caller.bus.publish(request, once=once)
    earlier = await log.trail(request.trail) if may_be_repeat else []
    answered = next((event for event in earlier if event.cause == request_id), None)
    answer = answered or await log.outcome(request_id, OUTCOME_PATIENCE_S)
    match data := answer.data if answer else None:
        case events.HandoffRefused():
            raise FleetError(data.sentence, data.reason)
        case events.HandoffRepeated():
            (handoff,) = await load(caller, [data.handoff])
            told = {
                "id": handoff.id,
                "to": handoff.to,
                "ticket_id": handoff.ticket_id,
                "status": handoff.status,
            }
            body = (await _described(caller, [handoff]))[0] if caller.sees(handoff) else told
            return Outcome("repeated", body | {"message": f"That is already open as {handoff.id}."})
        case events.HandoffEvent():
            (body,) = await _described(caller, await load(caller, [data.handoff]))
            opened = isinstance(data, events.HandoffOpened)
            # Others may have moved it on already; the caller is told what their own request did.
            return Outcome("opened" if opened else "changed", body | {"status": data.status, "to": data.to})
        case _:
            message = "The request is safe in the log, and waits for the handoff worker."
            return Outcome("pending", {"id": request_id, "trail": request.trail, "message": message})


async def _described(caller: Caller, handoffs: Sequence[Handoff]) -> list[dict[str, Any]]:
    sources = await caller.bus.log.get(each for handoff in handoffs for each in handoff.context_in)
    texts = {event.id: getattr(event.data, "text", "") for event in sources}
    return [
        {
            "id": handoff.id,
            "from": handoff.origin,
            "to": handoff.to,
            "title": handoff.title,
            "context": "\n\n".join(texts[each] for each in handoff.context_in),
            "ticket_id": handoff.ticket_id,
            "ticket_url": handoff.ticket_url,
            "status": handoff.status,
            "trail": handoff.trail,
            "resolution": handoff.resolution,
            "requester": handoff.requester,
            "link": handoff.conversation and f"/api/conversations/{quote(handoff.conversation, safe='')}",
            "intake": handoff.intake,
            "hold": handoff.hold,
            "chain": handoff.chain,
            "parent": handoff.parent,
            "approver": handoff.approver,
            "claimed_by": handoff.claimed_by,
            "opened_at": iso(handoff.opened_at),
            "updated_at": iso(handoff.updated_at),
            "deadline": iso(handoff.deadline) if handoff.deadline else None,
        }
        for handoff in handoffs
    ]
