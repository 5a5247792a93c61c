"""The handoff writer: a decider that holds every rule of a handoff's life."""

from collections.abc import Sequence

from bus.handlers import Decider, Output
from bus.views import State
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events.handoffs import (
    ChangeRequested,
    DeadlinePassed,
    HandoffRefused,
    HandoffRequested,
    WorkLeft,
)
from schemas.events.messages import MessageRouted
from schemas.events.operations import CharterSubmitted
from schemas.wiring import HANDOFF
from services.handoff import agents, charter_changes, deadlines, opening, verbs
from services.handoff.outcomes import WRITER


def decide(state: State, event: AnyEvent) -> Sequence[Output]:
    decided = _apply_rules(state, event)
    return [*decided, *agents.told_of(state, event, decided)]


def _apply_rules(state: State, event: AnyEvent) -> Sequence[Output]:
    data = event.data
    try:
        match data:
            case HandoffRequested():
                return opening.requested(state, event, data)
            case MessageRouted():
                return opening.routed(state, event, data)
            case ChangeRequested():
                return verbs.requested(state, event, data)
            case DeadlinePassed():
                return deadlines.passed(state, event, data)
            case WorkLeft():
                return agents.left(state, event, data)
            case CharterSubmitted():
                return charter_changes.submitted(state, event, data)
            case _:
                raise TypeError(data.type)
    except FleetError as refusal:
        # An agent is told through its tool's result, and may put it right unseen.
        conversation = None if getattr(data, "call", None) else getattr(data, "conversation", None)
        refused = HandoffRefused(reason=refusal.reason, sentence=str(refusal), conversation=conversation)
        return [event.then(refused, WRITER)]


WORKER = Decider(HANDOFF, decide)
