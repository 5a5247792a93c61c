"""Each handoff as it stands, and the ways to find one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bus.views import Index, State, Table, View
from schemas.envelope import Event
from schemas.events import handoffs as events
from schemas.events.handoffs import OPEN, HandoffEvent, Hold, Status
from schemas.events.messages import direct_line


@dataclass(frozen=True, kw_only=True)
class Handoff:
    id: str
    status: Status
    to: str
    title: str
    trail: str
    requester: str
    context_in: tuple[str, ...]
    chain: tuple[str, ...]
    opened_at: int
    updated_at: int
    origin: str | None = None
    ticket_id: str | None = None
    ticket_url: str | None = None
    parent: str | None = None
    conversation: str | None = None
    intake: tuple[str, ...] = ()
    hold: Hold | None = None
    deadline: int | None = None
    reminded: bool = False
    approver: str | None = None
    claimed_by: str | None = None
    resolution: str | None = None
    asked_in: str | None = None
    comments_in: tuple[str, ...] = ()
    """The ids of the events that hold its latest comments and notes."""
    others_steered: bool = False
    """Someone other than the requester has written on it or approved it."""
    asking: bool = False
    """Its agent waits for the requester's answer."""

    @property
    def number(self) -> int:
        return int(self.id.removeprefix("H-"))

    @property
    def is_open(self) -> bool:
        return self.status in OPEN


HANDOFFS = Table("handoffs", Handoff)
COUNTS = Table("handoffs:counts", int)
"""`opened`, and `open:DEPARTMENT` for the open ones that a department asked for or owns."""
OPEN_FOR = Table("handoffs:open", str)
"""The open handoff for each key that `request_key` makes."""
LATEST_IN = Table("handoffs:conversations", str)
"""The last handoff that the router opened for a conversation."""
ASKING_IN = Table("handoffs:questions", str)
"""The handoff whose agent's question is the latest that waits in a conversation."""

_ALL_ASKING_IN = Table("handoffs:all-questions", tuple[str, ...])

_COMMENTS_KEPT = 20


def request_key(origin: str | None, to: str, ticket_id: str) -> str:
    return f"request|{origin or ''}|{to}|{ticket_id.casefold()}"


def index(scope: str, status: Status) -> Index:
    """`scope` is `all`, `to:DEPARTMENT`, `from:DEPARTMENT` or `by:PERSON`."""
    return Index(f"handoffs:{status}:{scope}")


def find(state: State, table: Table[str], key: str) -> Handoff | None:
    handoff_id = state.get(table, key)
    return state.get(HANDOFFS, handoff_id) if handoff_id else None


def is_with_agent(handoff: Handoff | None, agent: str) -> bool:
    return handoff is not None and handoff.status == "running" and handoff.claimed_by == f"agent:{agent}"


def after_event(before: Handoff | None, event: Event[HandoffEvent]) -> Handoff:
    if isinstance(event.data, events.HandoffOpened):
        return _opened(event, event.data)
    assert before is not None
    return _changed(before, event)


def _evolve(state: State, event: Event[HandoffEvent]) -> None:
    data = event.data
    before = None if isinstance(data, events.HandoffOpened) else state.get(HANDOFFS, data.handoff)
    after = after_event(before, event)
    if isinstance(data, events.HandoffOpened):
        state.put(COUNTS, "opened", after.number)
        if data.conversation and data.routed:
            state.put(LATEST_IN, data.conversation, after.id)
    if after.asking != bool(before and before.asking):
        _file_question(state, after)
    state.put(HANDOFFS, after.id, after)
    if before is None or (before.status, before.to) != (after.status, after.to):
        _refile(state, before, after)


VIEW = View((HandoffEvent,), _evolve)


def _opened(event: Event[HandoffEvent], data: events.HandoffOpened) -> Handoff:
    return Handoff(
        id=data.handoff,
        status=data.status,
        to=data.to,
        title=data.title,
        trail=event.trail,
        requester=event.person or event.actor,
        context_in=data.context_in,
        chain=data.chain,
        opened_at=data.at,
        updated_at=data.at,
        origin=data.origin,
        ticket_id=data.ticket_id,
        ticket_url=data.ticket_url,
        parent=data.parent,
        conversation=data.conversation,
        intake=data.intake,
        hold=data.hold,
        deadline=data.deadline,
        asked_in=data.asked_in,
    )


def _changed(handoff: Handoff, event: Event[HandoffEvent]) -> Handoff:
    data, actor = event.data, event.actor
    handoff = replace(
        handoff,
        status=data.status,
        to=data.to,
        updated_at=data.at,
        deadline=data.deadline,
        hold=data.hold,
        asking=handoff.asking and data.status == "running",
    )
    has_words = data.note and not isinstance(data, events.HandoffCompleted | events.HandoffGivenUp)
    if has_words:
        handoff = replace(handoff, comments_in=(*handoff.comments_in, event.cause or "")[-_COMMENTS_KEPT:])
    if (has_words or isinstance(data, events.HandoffApproved)) and event.person != handoff.requester:
        handoff = replace(handoff, others_steered=True)
    if isinstance(data, events.HandoffMoved | events.HandoffReopened):
        handoff = replace(handoff, reminded=False, approver=None, claimed_by=None, resolution=None)
    match data:
        case events.HandoffMoved():
            return replace(handoff, chain=data.chain, intake=data.intake)
        case events.HandoffApproved():
            return replace(handoff, approver=actor)
        case events.HandoffClaimed():
            return replace(handoff, claimed_by=actor)
        case events.HandoffCompleted():
            return replace(handoff, resolution=data.note)
        case events.HandoffCommented():
            return replace(handoff, asking=data.question)
        case events.HandoffGivenUp():
            return replace(handoff, claimed_by=None)
        case events.HandoffReminded():
            return replace(handoff, reminded=True)
        case _:
            return handoff


def _file_question(state: State, handoff: Handoff) -> None:
    place = handoff.conversation or direct_line(handoff.requester)
    others = [each for each in state.get(_ALL_ASKING_IN, place) or () if each != handoff.id]
    waiting = (*others, *[handoff.id] * handoff.asking)
    state.put(_ALL_ASKING_IN, place, waiting or None)
    state.put(ASKING_IN, place, waiting[-1] if waiting else None)


def _refile(state: State, before: Handoff | None, after: Handoff) -> None:
    state.need(*((COUNTS, f"open:{name}") for name in _departments(after)))
    if before:
        for scope in _scopes(before):
            state.put(index(scope, before.status), before.id, None)
    if before and before.is_open:
        _count(state, before, -1)
        for key in _open_keys(before):
            if state.get(OPEN_FOR, key) == before.id:
                state.put(OPEN_FOR, key, None)
    for scope in _scopes(after):
        state.put(index(scope, after.status), after.id, after.number)
    if after.is_open:
        _count(state, after, +1)
        for key in _open_keys(after):
            state.put(OPEN_FOR, key, after.id)


def _count(state: State, handoff: Handoff, change: int) -> None:
    for name in _departments(handoff):
        state.put(COUNTS, f"open:{name}", (state.get(COUNTS, f"open:{name}") or 0) + change)


def _departments(handoff: Handoff) -> tuple[str, ...]:
    return (handoff.to, handoff.origin) if handoff.origin else (handoff.to,)


def _scopes(handoff: Handoff) -> Iterator[str]:
    yield from ("all", f"to:{handoff.to}", f"by:{handoff.requester}")
    if handoff.origin:
        yield f"from:{handoff.origin}"


def _open_keys(handoff: Handoff) -> Iterator[str]:
    if handoff.ticket_id:
        yield request_key(handoff.origin, handoff.to, handoff.ticket_id)
