"""The group decider: it gives agents the floor one at a time, and enforces the caps."""

from collections.abc import Sequence

from bus.handlers import Decider, Output
from bus.views import State
from schemas.envelope import AnyEvent
from schemas.events.groups import DiscussionCommanded, DiscussionRequested
from schemas.events.turns import TurnReported
from schemas.wiring import GROUP
from services.group.chair import Chair


def decide(state: State, event: AnyEvent) -> Sequence[Output]:
    match data := event.data:
        case DiscussionRequested():
            (chair := Chair(state, event, data.conversation)).open(data)
        case DiscussionCommanded():
            (chair := Chair(state, event, data.conversation)).obey(data)
        case TurnReported():
            (chair := Chair(state, event, data.to.key)).hear(data)
        case _:
            raise TypeError(data.type)
    return chair.outputs


WORKER = Decider(GROUP, decide)
