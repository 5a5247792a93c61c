"""Opening a handoff, for a caller or for the router."""

from bus.handlers import Output
from bus.views import State
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events.handoffs import HandoffCommented, HandoffOpened, HandoffRepeated, HandoffRequested
from schemas.events.messages import MessageRouted
from services.handoff.outcomes import WRITER, already_open, change, record, start_with
from services.views.access import Viewer
from services.views.charters import VERSION, current_charter
from services.views.handoffs import COUNTS, HANDOFFS, LATEST_IN, OPEN_FOR, Handoff, find, request_key


def requested(state: State, event: AnyEvent, request: HandoffRequested) -> list[Output]:
    charter = current_charter(state)
    to = charter.department(request.to)
    origin = charter.department(request.origin) if request.origin else None
    asker = Viewer(event.actor, charter)
    if origin and not (asker.admin or asker.speaks_for(origin)):
        sentence = f"Only members of {charter.label(origin)} may ask in its name. Leave out 'from'."
        raise FleetError(sentence, "forbidden")
    if origin == to:
        raise FleetError(f"{charter.label(to)} cannot hand work to itself. Name another department.")
    if twin := already_open(state, origin, to, request.ticket_id):
        return [event.then(HandoffRepeated(handoff=twin.id, conversation=request.conversation), WRITER)]
    parent = _parent(state, request, origin)
    chain = (*(parent.chain if parent else [origin] if origin else ()), to)
    opened = HandoffOpened(
        handoff=_next_id(state),
        at=event.time,
        title=request.title,
        context_in=(event.id,),
        chain=chain,
        charter=charter.version,
        intake=charter.departments[to].intake,
        origin=origin,
        ticket_id=request.ticket_id,
        ticket_url=request.ticket_url,
        parent=parent.id if parent else None,
        conversation=request.conversation,
        asked_in=request.call.dialogue if request.call else None,
        **start_with(charter, chain, event.person or event.actor, event.time),
    )
    return record(event, event.actor, opened, parent.trail if parent else event.trail, None)


def routed(state: State, event: AnyEvent, route: MessageRouted) -> list[Output]:
    state.need(VERSION, (COUNTS, "opened"), (COUNTS, f"open:{route.department}"))
    # A follow-up whose handoff has just ended opens a new one, so that it is never lost.
    if route.comment and (handoff := find(state, LATEST_IN, route.conversation)) and handoff.is_open:
        comment = {"note": route.comment, "conversation": route.conversation}
        return change(event, route.requester, handoff, HandoffCommented, **comment)
    charter = current_charter(state)
    to = charter.department(route.department)
    opened = HandoffOpened(
        handoff=_next_id(state),
        at=event.time,
        title=route.title,
        context_in=route.messages,
        chain=(to,),
        charter=charter.version,
        routed=True,
        intake=charter.departments[to].intake,
        conversation=route.conversation,
        **start_with(charter, (to,), route.requester, event.time),
    )
    return record(event, route.requester, opened, event.trail, None)


def _next_id(state: State) -> str:
    return f"H-{(state.get(COUNTS, 'opened') or 0) + 1}"


def _parent(state: State, request: HandoffRequested, origin: str | None) -> Handoff | None:
    """The handoff that is being passed on: the one named, or the one that brought this ticket here."""
    if request.parent:
        parent = state.get(HANDOFFS, request.parent)
        if parent is None or parent.to != origin:
            raise FleetError(
                f"The parent {request.parent} must be a handoff that the 'from' department owns."
            )
        return parent
    if origin and request.ticket_id:
        askers = (None, *current_charter(state).departments)
        keys = [request_key(asker, origin, request.ticket_id) for asker in askers]
        state.need(*((OPEN_FOR, key) for key in keys))
        found = [handoff for key in keys if (handoff := find(state, OPEN_FOR, key))]
        return max(found, key=lambda handoff: handoff.number, default=None)
    return None
