"""The conversation decider: it takes each turn a step at a time, and so is never busy itself."""

from collections.abc import Sequence

from bus.handlers import Decider, Output
from bus.views import State
from schemas.envelope import AnyEvent
from schemas.events import memories, tools, turns
from schemas.events.operations import WorkFailed, WorkRetried
from schemas.wiring import CONVERSATION, turn_in
from services.conversation import approvals, commands, memory, orders, steps
from services.conversation.scene import Scene


def decide(state: State, event: AnyEvent) -> Sequence[Output]:
    data = event.data
    if isinstance(data, memories.MemoryEvent):
        return memory.decide(state, event, data)
    if isinstance(data, WorkFailed | WorkRetried):
        dialogue, turn = turn_in(data.key)
    elif isinstance(data, turns.TurnReported):
        dialogue, turn = data.to.key, 0
    else:
        assert isinstance(data, turns.DialogueEvent | tools.CallEvent)
        dialogue, turn = data.dialogue, getattr(data, "turn", 0)
    scene = Scene(state, event, dialogue)
    match data:
        case turns.TurnRequested():
            orders.requested(scene, data)
        case turns.AgentCommanded():
            commands.run(scene, data)
        case turns.TurnCancelled():
            orders.cancelled(scene, data.about)
        case turns.TurnReported():
            steps.delegate_answered(scene, data)
        case tools.ApprovalAnswered():
            approvals.answered(scene, data)
        case tools.ApprovalExpired():
            approvals.expired(scene, data)
        case WorkRetried():
            orders.retry(scene, turn)
        case _ if not scene.is_at(turn):
            pass  # The outcome of a stopped turn is in the log, and that is all.
        case turns.ModelAnswered():
            steps.answered(scene, data)
        case turns.ModelUnanswered():
            steps.unanswered(scene, data)
        case tools.ToolFinished():
            steps.tool_finished(scene, data)
        case tools.ApprovalNeeded():
            approvals.needed(scene, data)
        case WorkFailed():
            steps.failed(scene)
    orders.start_what_waits(scene)
    return scene.outputs


WORKER = Decider(CONVERSATION, decide)
