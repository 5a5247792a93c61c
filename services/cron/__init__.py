"""The dispatcher: a decider that keeps the jobs, on the bus's timers."""

from collections.abc import Sequence

from bus.handlers import Decider, Output
from bus.views import State
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events.jobs import JobChangeRequested, JobFellDue, JobRefused, JobRequested
from schemas.events.operations import CharterApplied
from schemas.events.tools import ToolFinished
from schemas.events.turns import TurnReported
from schemas.wiring import CRON
from services.cron import keeping, runs
from services.cron.runs import DISPATCHER


def decide(state: State, event: AnyEvent) -> Sequence[Output]:
    match data := event.data:
        case JobRequested() | JobChangeRequested():
            return _requested(state, event, data)
        case JobFellDue():
            return runs.fell_due(state, event, data)
        case TurnReported():
            return runs.ended(state, event, data)
        case CharterApplied():
            return keeping.follow_charter(state, event)
        case _:
            raise TypeError(data.type)


def _requested(state: State, event: AnyEvent, request: JobRequested | JobChangeRequested) -> list[Output]:
    try:
        if isinstance(request, JobRequested):
            outputs, sentence = keeping.create(state, event, request)
        else:
            outputs, sentence = keeping.change(state, event, request)
    except FleetError as refusal:
        outputs = [
            event.then(
                JobRefused(owner=request.owner, reason=refusal.reason, sentence=str(refusal)), DISPATCHER
            )
        ]
        result = request.call and ToolFinished(call=request.call, result="error", text=str(refusal))
    else:
        result = request.call and ToolFinished(call=request.call, result="changed", text=sentence)
    return [*outputs, event.then(result, DISPATCHER)] if result else outputs


WORKER = Decider(CRON, decide)
