"""What the rules share: how a handoff starts with an owner, and how a decision is recorded."""

from typing import Any, TypedDict

from bus.handlers import CancelTimer, Output, Timer
from bus.views import State
from schemas import limits
from schemas.charter import Charter
from schemas.envelope import AnyEvent, Event
from schemas.events.handoffs import DeadlinePassed, HandoffEvent, Hold, Status
from schemas.sections import milliseconds
from services.views.handoffs import OPEN_FOR, Handoff, find, request_key

WRITER = "worker:handoff"


class Start(TypedDict):
    to: str
    status: Status
    hold: Hold | None
    deadline: int | None


def start_with(charter: Charter, chain: tuple[str, ...], requester: str, now: int) -> Start:
    """How the work starts with the last department of its chain."""
    to = chain[-1]
    owner = charter.departments[to]
    hold: Hold | None = None
    if to in chain[:-1]:
        hold = "loop"
    elif len(chain) - 1 > limits.HOPS:
        hold = "hop_limit"
    elif not charter.may_use(requester, charter.profile_of(to)):
        hold = "not_allowed"
    elif owner.initial_status == "blocked":
        hold = "approval"
    deadline = now + milliseconds(owner.sla) if owner.sla else None
    return Start(to=to, status="blocked" if hold else "ready", hold=hold, deadline=deadline)


def already_open(state: State, origin: str | None, to: str, ticket_id: str | None) -> Handoff | None:
    return find(state, OPEN_FOR, request_key(origin, to, ticket_id)) if ticket_id else None


def change(
    cause: AnyEvent, actor: str, handoff: Handoff, kind: type[HandoffEvent], **decided: Any
) -> list[Output]:
    """Whatever `decided` does not name stays as it is, but only blocked work has a hold, and only
    unfinished work a deadline."""
    status = decided.get("status", handoff.status)
    unchanged = {
        "status": status,
        "to": handoff.to,
        "hold": handoff.hold if status == "blocked" else None,
        "deadline": handoff.deadline if status in ("blocked", "ready", "running") else None,
    }
    data = kind(handoff=handoff.id, at=cause.time, **(unchanged | decided))
    return record(cause, actor, data, handoff.trail, handoff.deadline)


def record(
    cause: AnyEvent, actor: str, data: HandoffEvent, trail: str, old_deadline: int | None
) -> list[Output]:
    audience, timer = (f"handoff:{data.handoff}",), f"deadline:{data.handoff}"
    event = cause.then(data, actor, trail=trail, audience=audience)
    if data.deadline == old_deadline:
        return [event]
    if data.deadline is None:
        return [event, CancelTimer(timer)]
    passed = DeadlinePassed(handoff=data.handoff, deadline=data.deadline)
    return [
        event,
        Timer(timer, data.deadline, Event(passed, trail, WRITER, audience=audience, cause=cause.id)),
    ]
