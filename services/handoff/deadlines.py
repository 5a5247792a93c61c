"""Work that outlives its owner's `sla` gets a reminder, and after the same time again it is escalated."""

from bus.handlers import Output
from bus.views import State
from schemas.envelope import AnyEvent
from schemas.events.handoffs import DeadlinePassed, HandoffEscalated, HandoffReminded, HandoffStalled
from schemas.sections import milliseconds
from services.handoff.outcomes import WRITER, already_open, change
from services.handoff.verbs import move
from services.views.charters import current_charter
from services.views.handoffs import HANDOFFS


def passed(state: State, event: AnyEvent, data: DeadlinePassed) -> list[Output]:
    charter, handoff = current_charter(state), state.get(HANDOFFS, data.handoff)
    # The timer may have fired while the change that moved its deadline was still in the queue.
    if handoff is None or handoff.deadline != data.deadline:
        return []
    owner = charter.departments[handoff.to]
    if owner.sla is None:
        return []
    if not handoff.reminded:
        return change(event, WRITER, handoff, HandoffReminded, deadline=event.time + milliseconds(owner.sla))
    for to in owner.escalates_to:
        if to not in handoff.chain and not already_open(state, handoff.origin, to, handoff.ticket_id):
            return change(event, WRITER, handoff, HandoffEscalated, **move(charter, handoff, to, event.time))
    return change(event, WRITER, handoff, HandoffStalled, deadline=None)
