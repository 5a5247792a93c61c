"""How a turn ends, and what that means for the handoffs that it touched."""

import re

from bus.handlers import Timer
from schemas.events.handoffs import ChangeRequested, WorkLeft
from schemas.events.turns import ANSWER, PASS, AgentReplied, Ending, Reply, TurnEnded, TurnReported
from schemas.mentions import mentioned_agents
from services.conversation import approvals, delegation
from services.conversation.scene import Scene
from services.views.handoffs import HANDOFFS

ANSWER_PATIENCE_MS = 3 * 24 * 3600 * 1000

# Small models copy the line that starts each input.
_ECHOED_HEADER = re.compile(r"^\[[^\]\n]{1,200}, \w+day [0-9-]{10} [0-9:]{5}[^\]\n]*\]\s*(?=\S)")
_CLAIMS_A_HANDOFF = re.compile(
    r"\b(I|I've|we|we've|(I|we) have|(has|have) been|was|is now) (just |now |already )?"
    r"(handed|escalated|forwarded|passed (it|this|that|your \w+) (on|along|to))\b",
    re.IGNORECASE,
)


def answer(scene: Scene, reply: Reply) -> None:
    text, occasion = _ECHOED_HEADER.sub("", reply.text.strip()), scene.turn.order.request.occasion
    if occasion in ("group", "routine", "check") and text.strip(".*`\"' ").upper() == PASS:
        end(scene, "answered", "The check ran, and found nothing to report." if occasion == "check" else None)
        return
    shown = f"{scene.label} answers: {text}" if occasion == "delegation" else text
    scene.record(AgentReplied(conversation=scene.conversation, text=shown), scene.actor)
    if reply.finish == "length":
        scene.tell("That reply was cut off at the model's length limit. Ask it to go on.")
    # In a group, the chair gives the floor to those who are named.
    called_on = () if occasion == "group" else mentioned_agents(text, scene.charter)
    if delegation.delegate(scene, called_on, (scene.event.id,), then_ask=True):
        return
    if _claims_too_much(scene, text):
        scene.tell(f"For the record: {scene.label} has opened no handoff in this turn.")
    end(scene, "answered", said=text)


def end(scene: Scene, ending: Ending, notice: str | None = None, said: str = "") -> None:
    turn = scene.turn
    approvals.withdraw(scene)
    delegation.recall(scene)
    if notice:
        scene.tell(notice)
    if ending == "answered" or scene.work_is_gone():
        _close_what_returned(scene)
    if scene.work and not scene.work_is_gone() and not scene.dialogue.waiting:
        _leave_unless_waiting(scene, scene.work, ending, notice)
    if to := turn.order.request.report_to:
        scene.record(
            TurnReported(dialogue=scene.name, to=to, ending=ending, text=said or notice or ""), scene.actor
        )
    scene.record(TurnEnded(dialogue=scene.name, turn=turn.number, ending=ending, order=turn.order.id))


def patience_timer(scene: Scene) -> str:
    return f"answer:{scene.name}"


def _claims_too_much(scene: Scene, text: str) -> bool:
    turn = scene.turn
    if scene.work or turn.handed_off or turn.delegated or turn.order.request.occasion == "news":
        return False
    # It may be recalling an earlier one, if it names one that was asked for here.
    named = (scene.state.get(HANDOFFS, name) for name in re.findall(r"\bH-[0-9]+\b", text)[:5])
    return bool(_CLAIMS_A_HANDOFF.search(text)) and not any(
        each and each.asked_in == scene.name for each in named
    )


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
