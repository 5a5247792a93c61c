"""When a turn starts: at once, after those before it, or in place of the one under way."""

from bus.handlers import CancelTimer
from schemas.events.turns import ANSWER, Order, TurnQueued, TurnRequested, TurnStarted
from services.conversation import delegation, endings, steps
from services.conversation.scene import Scene
from services.views.dialogues import FAILED, QUEUED, numbered
from services.views.discussions import DISCUSSIONS
from services.views.handoffs import HANDOFFS


def requested(scene: Scene, request: TurnRequested) -> None:
    event = scene.event
    audience = event.audience if request.setting else scene.dialogue.audience
    order = Order(id=event.id, request=request, trail=event.trail, person=event.person, audience=audience)
    if _interrupts(scene, order):
        endings.end(scene, "stopped")
    if not delegation.turn_away(scene, order):
        _take(scene, order)


def retry(scene: Scene, turn: int) -> bool:
    order = scene.state.get(FAILED, numbered(scene.name, turn))
    if order:
        _take(scene, order.model_copy(update={"retries": turn}))
    return order is not None


def cancelled(scene: Scene, about: str | None) -> None:
    if turn := scene.dialogue.turn:
        to = turn.order.request.report_to
        if scene.agent not in scene.charter.agents:
            endings.end(scene, "limit", _refusal(scene, turn.order))
        elif about is None or (to and to.about == about):
            endings.end(scene, "stopped")


def start_what_waits(scene: Scene) -> None:
    while scene.dialogue.turn is None and scene.dialogue.waiting:
        order = scene.state.get(QUEUED, numbered(scene.name, scene.dialogue.taken))
        assert order is not None
        _start(scene, order, queued=True)


def _interrupts(scene: Scene, order: Order) -> bool:
    turn = scene.dialogue.turn
    return (
        turn is not None
        and scene.profile.busy == "interrupt"
        and not scene.dialogue.waiting
        and turn.order.person == order.person
        and turn.order.request.occasion == order.request.occasion == "message"
    )


def _take(scene: Scene, order: Order) -> None:
    if scene.dialogue.turn is None:
        _start(scene, order, queued=False)
        return
    scene.record(TurnQueued(dialogue=scene.name, order=order), order=order)
    if scene.turn.approvals and order.request.occasion == "message":
        name = scene.turn.approvals[0]
        scene.answer(f"That will be read next. First, {name} needs /approve {name}, /deny {name} or /stop.")


def _start(scene: Scene, order: Order, *, queued: bool) -> None:
    request, failed = order.request, scene.dialogue.failed
    refusal, is_stale = _refusal(scene, order), scene.work_is_gone()
    goes_on = failed is not None and failed.number == order.retries
    if ANSWER in scene.dialogue.awaiting and request.settles == ANSWER:
        scene.outputs.append(CancelTimer(endings.patience_timer(scene)))
    started = TurnStarted(
        dialogue=scene.name,
        turn=scene.dialogue.turns + 1,
        order=order,
        queued=queued,
        adds_input=not (refusal or is_stale or goes_on or request.occasion == "reset"),
    )
    scene.record(started, order=order)
    if is_stale or not request.wakes or _is_overtaken(scene, request):
        endings.end(scene, "skipped")
    elif refusal:
        endings.end(scene, "skipped", refusal)
    elif request.occasion == "reset":
        steps.reset(scene)
    else:
        is_called_on = scene.agent in request.mentions
        if not delegation.delegate(scene, request.mentions, request.inputs, then_ask=is_called_on):
            steps.ask(scene)


def _refusal(scene: Scene, order: Order) -> str | None:
    """Rights are those of the moment when the turn runs, not when it was asked for."""
    if scene.agent not in scene.charter.agents:
        return f"{scene.label} is no longer in service."
    if not scene.charter.may_use(order.person, scene.profile_name):
        return f"{scene.charter.name_of(order.person or 'The requester')} may not use {scene.label}."
    return None


def _is_overtaken(scene: Scene, request: TurnRequested) -> bool:
    """What the turn was for has ended or moved while it waited."""
    to = request.report_to
    if request.occasion == "news" and not scene.work:
        handoff = scene.state.get(HANDOFFS, request.handoff or "")
        return handoff is None or handoff.status != "returned"
    if request.occasion == "group" and to:
        discussion = scene.state.get(DISCUSSIONS, to.key)
        return discussion is None or discussion.floor != to.about
    return request.occasion == "delegation" and to is not None and delegation.is_recalled(scene, to)
