"""Opening, changing and reading handoffs. The rules are the handoff writer's; this asks it and waits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from bus.views import Index
from schemas import limits
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events import handoffs as events
from schemas.events.handoffs import OPEN, STATUSES, Status, Verb, handoff_id
from services.desk import asking, lookup
from services.desk.caller import Caller, iso, trail_of
from services.desk.requests import Change, HandoffQuery, NewHandoff
from services.views.handoffs import HANDOFFS, Handoff, index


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
    once = asking.once_key(caller, "handoff", new.id)
    return await _ask(caller, caller.event(request, trail_of(once)), once, may_repeat=bool(new.id))


async def change(caller: Caller, name: str, verb: Verb, said: Change) -> Outcome:
    handoff = await caller.bus.get(HANDOFFS, handoff_id(name) or "")
    if handoff is None:
        raise FleetError(f"There is no handoff {name[:40]}.", "unknown")
    request = events.ChangeRequested(
        handoff=handoff.id, verb=verb, note=said.note or None, to=said.to or None
    )
    once = asking.once_key(caller, f"change:{handoff.id}:{verb}", said.id)
    if caller.sees(handoff):
        event = caller.event(request, handoff.trail, (f"handoff:{handoff.id}",))
    else:
        # A stranger's request is refused in a trail of its own, so that it leaves no mark on this one.
        event = caller.event(request, trail_of(once))
    return await _ask(caller, event, once, may_repeat=bool(said.id), saw_it=caller.sees(handoff))


async def find(caller: Caller, name: str) -> Handoff:
    handoff = await caller.bus.get(HANDOFFS, handoff_id(name) or "")
    if handoff is None or not caller.sees(handoff):
        raise FleetError(f"There is no handoff {name[:40]} that you may see.", "unknown")
    return handoff


async def show(caller: Caller, name: str) -> dict[str, Any]:
    return await in_full(caller, await find(caller, name))


async def in_full(caller: Caller, handoff: Handoff) -> dict[str, Any]:
    return (await _described(caller, [handoff]))[0] | {"history": await history(caller, handoff)}


async def history(caller: Caller, handoff: Handoff) -> list[dict[str, Any]]:
    return [
        {"type": data.type, "time": iso(event.time), "actor": event.actor, "note": data.note}
        for event in await caller.bus.log.trail(handoff.trail)
        if isinstance(data := event.data, events.HandoffEvent) and data.handoff == handoff.id
    ]


async def page(caller: Caller, query: HandoffQuery) -> dict[str, Any]:
    """Newest first. `department` is the owner."""
    owner = caller.charter.department(query.department) if query.department else None
    statuses = STATUSES if query.status == "" else OPEN if query.status == "open" else (query.status,)
    sources, limit = indexes(caller, owner, statuses), min(query.limit, limits.PAGE_SIZE)
    found, below = await batch(caller, sources, owner, statuses, query.cursor, limit + 1)
    while below and len(found) <= limit:
        more, below = await batch(caller, sources, owner, statuses, below, limit + 1)
        found += more
    cursor = str(found[limit - 1].number) if len(found) > limit else None
    return {"handoffs": await _described(caller, found[:limit]), "next": cursor}


def indexes(caller: Caller, owner: str | None, statuses: Sequence[Status]) -> list[Index]:
    """They hold all that the caller may see of an owner's handoffs, and may hold more."""
    if caller.admin or owner in caller.departments:
        scopes = [f"to:{owner}" if owner else "all"]
    else:
        sides = ("from",) if owner else ("from", "to")
        scopes = [f"by:{caller.actor}", *(f"{side}:{name}" for name in caller.departments for side in sides)]
    return [index(scope, status) for scope in scopes for status in statuses]


async def batch(
    caller: Caller,
    sources: Sequence[Index],
    owner: str | None,
    statuses: Sequence[Status],
    below: int | None,
    count: int,
) -> tuple[list[Handoff], int | None]:
    """Those that fit among the newest `count` of the indexes, and the cursor if there may be more."""
    top = await caller.bus.highest(sources, below, count)
    # The record is read after the index, and may have moved on since.
    found = await load(caller, [name for name, _ in top])
    fitting = [each for each in found if owner in (None, each.to) and each.status in statuses]
    return [*filter(caller.sees, fitting)], top[-1][1] if len(top) == count else None


async def load(caller: Caller, ids: Sequence[str]) -> list[Handoff]:
    return await lookup.named(caller.bus, HANDOFFS, ids)


async def in_audience(caller: Caller, audience: Iterable[str]) -> list[Handoff]:
    return await load(
        caller, [each.removeprefix("handoff:") for each in audience if each.startswith("handoff:")]
    )


async def contexts(caller: Caller, handoffs: Sequence[Handoff]) -> dict[str, str]:
    sources = await caller.bus.log.get(each for handoff in handoffs for each in handoff.context_in)
    texts = {event.id: getattr(event.data, "text", "") for event in sources}
    return {each.id: "\n\n".join(texts.get(source, "") for source in each.context_in) for each in handoffs}


async def _ask(
    caller: Caller, request: AnyEvent, once: str, *, may_repeat: bool, saw_it: bool = False
) -> Outcome:
    try:
        answer = await asking.ask(caller, "handoff", request, once, may_repeat=may_repeat)
    except asking.Pending as pending:
        return Outcome("pending", {"id": pending.request_id, "trail": pending.trail, "message": str(pending)})
    if isinstance(answer, events.HandoffRefused):
        raise FleetError(answer.sentence, answer.reason)
    assert isinstance(answer, events.HandoffEvent | events.HandoffRepeated)
    (handoff,) = await load(caller, [answer.handoff])
    (body,) = await _described(caller, [handoff])
    if not (saw_it or caller.sees(handoff)):
        body = {name: body[name] for name in ("id", "to", "ticket_id", "status")}
    if isinstance(answer, events.HandoffRepeated):
        return Outcome("repeated", body | {"message": f"That is already open as {handoff.id}."})
    # Others may have moved it on already; the caller is told what their own request did.
    body |= {"status": answer.status, "to": answer.to}
    return Outcome("opened" if isinstance(answer, events.HandoffOpened) else "changed", body)


async def _described(caller: Caller, handoffs: Sequence[Handoff]) -> list[dict[str, Any]]:
    context = await contexts(caller, handoffs)
    return [
        {
            "id": handoff.id,
            "from": handoff.origin,
            "to": handoff.to,
            "title": handoff.title,
            "context": context[handoff.id],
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
