"""`@name` sends a request to another agent. The turn waits for it as a record and a timer."""

from bus.handlers import CancelTimer, Timer
from schemas import limits
from schemas.events.turns import (
    Delegated,
    DelegateHeard,
    Order,
    ReportTo,
    TurnCancelled,
    TurnReported,
    TurnRequested,
    agent_in,
    dialogue_of,
)
from schemas.wiring import CONVERSATION
from services.conversation.scene import Scene
from services.views.dialogues import UNDER_WAY


def delegate(scene: Scene, agents: tuple[str, ...], inputs: tuple[str, ...], *, then_ask: bool) -> bool:
    """Each agent is asked once in a turn, so a reply that names it again is only talking about it."""
    request = scene.turn.order.request
    fresh = [agent for agent in agents if agent not in (scene.agent, *request.chain, *scene.turn.delegated)]
    if fresh and len(request.chain) >= limits.DELEGATION_DEPTH:
        scene.tell(
            f"{scene.label} asks nobody else: requests may be passed on {limits.DELEGATION_DEPTH} deep."
        )
        return False
    for agent in fresh:
        scene.record(Delegated(dialogue=scene.name, turn=scene.turn.number, agent=agent, then_ask=then_ask))
        turn = TurnRequested(
            dialogue=_dialogue(scene, agent),
            occasion="delegation",
            text=f"From a conversation with {scene.label}. Answer the part that is for you:",
            inputs=inputs,
            setting=scene.dialogue.setting,
            chain=(*request.chain, scene.agent),
            report_to=_report_to(scene),
            relays_person=request.is_persons_wish,
            unverified=request.unverified,
        )
        scene.record(turn, scene.actor)
        silence = TurnReported(dialogue=turn.dialogue, to=_report_to(scene), ending="silent")
        due = scene.event.time + limits.SILENCE_MS
        scene.outputs.append(Timer(_timer(scene, agent), due, scene.within(scene.turn.order, silence)))
    return bool(fresh)


def heard(scene: Scene, report: TurnReported) -> bool:
    """Whether that was the last answer that the turn waited for."""
    agent = agent_in(report.dialogue)
    if not scene.is_at(int(report.to.about.partition("|")[0])) or agent not in scene.turn.delegates:
        return False
    if report.ending == "silent":
        scene.tell(f"{scene.charter.name_of(f'agent:{agent}')} did not answer in time.")
        scene.record(TurnCancelled(dialogue=report.dialogue, about=report.to.about))
    scene.outputs.append(CancelTimer(_timer(scene, agent)))
    scene.record(
        DelegateHeard(dialogue=scene.name, turn=scene.turn.number, agent=agent, event=scene.event.id)
    )
    return not scene.turn.delegates


def recall(scene: Scene) -> None:
    for agent in scene.turn.delegates:
        scene.record(TurnCancelled(dialogue=_dialogue(scene, agent), about=_report_to(scene).about))
        scene.outputs.append(CancelTimer(_timer(scene, agent)))


def turn_away(scene: Scene, order: Order) -> bool:
    """An agent that waits for others takes no request from one, so no two can wait for each other."""
    to, turn = order.request.report_to, scene.dialogue.turn
    if not (to and order.request.occasion == "delegation" and turn and turn.delegates):
        return False
    text = "It is waiting for other agents itself."
    scene.record(TurnReported(dialogue=scene.name, to=to, ending="skipped", text=text), order=order)
    return True


def is_recalled(scene: Scene, to: ReportTo) -> bool:
    return str(scene.state.get(UNDER_WAY, to.key)) != to.about.partition("|")[0]


def _report_to(scene: Scene) -> ReportTo:
    return ReportTo(queue=CONVERSATION, key=scene.name, about=f"{scene.turn.number}|{scene.agent}")


def _dialogue(scene: Scene, agent: str) -> str:
    # A workroom is its owner's alone.
    return dialogue_of(agent, f">{scene.work}" if scene.work else scene.conversation)


def _timer(scene: Scene, agent: str) -> str:
    return f"delegate:{agent}|{scene.name}"
