"""How a turn ends, and what that means for the handoffs that it touched."""

import re

from bus.handlers import Timer
from schemas.events.handoffs import ChangeRequested, WorkLeft
from schemas.events.turns import ANSWER, AgentReplied, Ending, Reply, TurnEnded
from services.conversation import approvals
from services.conversation.scene import Scene
from services.views.handoffs import HANDOFFS

ANSWER_PATIENCE_MS = 3 * 24 * 3600 * 1000

_CLAIMS_A_HANDOFF = re.compile(
    r"\b(I|I've|we|we've|(I|we) have|(has|have) been|was|is now) (just |now |already )?"
    r"(handed|escalated|forwarded|passed (it|this|that|your \w+) (on|along|to))\b",
    re.IGNORECASE,
)


def answer(scene: Scene, reply: Reply) -> None:
    scene.record(AgentReplied(conversation=scene.conversation, text=reply.text.strip()), scene.actor)
    if reply.finish == "length":
        scene.tell("That reply was cut off at the model's length limit. Ask it to go on.")
    if not (scene.work or scene.dialogue.has_handed_off) and _CLAIMS_A_HANDOFF.search(reply.text):
        scene.tell(f"For the record: {scene.label} has opened no handoff in this conversation.")
    end(scene, "answered")


def end(scene: Scene, ending: Ending, notice: str | None = None) -> None:
    turn = scene.turn
    approvals.withdraw(scene)
    if notice:
        scene.tell(notice)
    if ending == "answered":
        _close_what_returned(scene)
    if scene.work and not scene.work_is_gone() and not scene.dialogue.waiting:
        _leave_unless_waiting(scene, scene.work, ending, notice)
    scene.record(TurnEnded(dialogue=scene.name, turn=turn.number, ending=ending, order=turn.order.id))


def patience_timer(scene: Scene) -> str:
    return f"answer:{scene.name}"


def _close_what_returned(scene: Scene) -> None:
    """The reply has been given, which is all that a returned handoff waits for."""
    request = scene.turn.order.request
    handoff = scene.state.get(HANDOFFS, request.handoff or "") if request.occasion == "news" else None
    if handoff and handoff.status == "returned":
        scene.record(ChangeRequested(handoff=handoff.id, verb="close"), scene.actor)


def _leave_unless_waiting(scene: Scene, handoff: str, ending: Ending, notice: str | None) -> None:
    awaiting = scene.dialogue.awaiting
    if ending in ("failed", "limit") or (not awaiting and ending != "stopped"):
        why = notice or f"{scene.label} ended its turn and did not complete it."
        scene.record(WorkLeft(handoff=handoff, why=why), scene.actor)
    elif ANSWER in awaiting:
        left = WorkLeft(handoff=handoff, why="Its question has had no answer for three days.")
        due = scene.event.time + ANSWER_PATIENCE_MS
        scene.outputs.append(
            Timer(patience_timer(scene), due, scene.within(scene.turn.order, left, scene.actor))
        )
