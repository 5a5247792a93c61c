"""What a decision means for agents: a tool's result, work to start or drop, news for the one that asked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from bus.handlers import Output
from bus.views import State
from schemas.charter import Charter
from schemas.envelope import AnyEvent, Event
from schemas.events import handoffs as events
from schemas.events.handoffs import HandoffEvent, WorkLeft
from schemas.events.tools import Call, ToolFinished
from schemas.events.turns import (
    ANSWER,
    Setting,
    TurnCancelled,
    TurnRequested,
    agent_in,
    conversation_in,
    dialogue_of,
    work_in,
    workroom_of,
)
from services.handoff import briefs
from services.handoff.outcomes import WRITER, change
from services.views.access import is_agent
from services.views.charters import current_charter
from services.views.handoffs import HANDOFFS, Handoff, after_event, is_with_agent

_ENDINGS = (events.HandoffCompleted, events.HandoffRejected, events.HandoffCancelled)


def left(state: State, event: AnyEvent, data: WorkLeft) -> list[Output]:
    handoff = state.get(HANDOFFS, data.handoff)
    if handoff is None or not is_with_agent(handoff, event.actor.removeprefix("agent:")):
        return []
    held = {"status": "blocked", "hold": "agent_gave_up", "note": data.why}
    return change(event, event.actor, handoff, events.HandoffGivenUp, **held)


def told_of(state: State, request: AnyEvent, decided: Sequence[Output]) -> Iterator[Output]:
    decision: Event[Any] | None = next((each for each in decided if isinstance(each, Event)), None)
    if decision is None:
        return
    if call := getattr(request.data, "call", None):
        yield request.then(_result(current_charter(state), call, decision.data), WRITER)
    if isinstance(decision.data, HandoffEvent):
        opened = isinstance(decision.data, events.HandoffOpened)
        before = None if opened else state.get(HANDOFFS, decision.data.handoff)
        charter, after = current_charter(state), after_event(before, decision)
        yield from _for_the_owner(charter, request, decision, before, after)
        yield from _for_the_asker(charter, request, decision, after)


def _result(charter: Charter, call: Call, decision: Any) -> ToolFinished:
    match decision:
        case events.HandoffRefused():
            return ToolFinished(call=call, result="error", text=decision.sentence)
        case events.HandoffRepeated():
            return ToolFinished(call=call, result="read", text=f"That is already open as {decision.handoff}.")
        case events.HandoffOpened():
            awaits = decision.handoff if work_in(conversation_in(call.dialogue)) else None
            return ToolFinished(
                call=call, result="changed", text=briefs.receipt(charter, decision), awaits=awaits
            )
        case events.HandoffCommented(question=True):
            text = "The requester has been asked. End your turn: you will be woken by the answer."
            return ToolFinished(call=call, result="changed", text=text, awaits=ANSWER)
        case _:
            text = f"Recorded. {decision.handoff} is {decision.status}."
            return ToolFinished(call=call, result="changed", text=text)


def _for_the_owner(
    charter: Charter, request: AnyEvent, decision: Event[HandoffEvent], before: Handoff | None, after: Handoff
) -> Iterator[Output]:
    def to_workroom(data: TurnRequested | TurnCancelled, person: str | None) -> AnyEvent:
        # The work itself is the department's own; the requester sees what comes of it.
        audience = (f"department:{agent_in(data.dialogue)}",)
        return replace(request.then(data, WRITER, trail=after.trail, audience=audience), person=person)

    def turn(text: str, inputs: tuple[str, ...]) -> TurnRequested:
        return TurnRequested(
            dialogue=_workroom(after),
            occasion="handoff",
            text=text,
            inputs=inputs,
            setting=Setting(room=workroom_of(after.id)),
            handoff=after.id,
            settles=ANSWER,
        )

    agent, call = f"agent:{after.to}", getattr(request.data, "call", None)
    by_itself = isinstance(request.data, WorkLeft) or bool(
        before and call and call.dialogue == _workroom(before)
    )
    if before and before.to in charter.agents and is_with_agent(before, before.to) and not by_itself:
        if not is_with_agent(after, before.to):
            yield to_workroom(TurnCancelled(dialogue=_workroom(before)), request.person)
        elif isinstance(decision.data, events.HandoffCommented):
            # It acts with the commenter's rights, or a requester could steer it with an approver's.
            text = briefs.comment(charter, after, decision.actor)
            yield to_workroom(turn(text, (request.id,)), request.person)
    became_ready = after.status == "ready" and (
        before is None or (before.status, before.to) != ("ready", after.to)
    )
    if became_ready and after.to in charter.agents:
        person = after.approver or _person(after.requester)
        yield from change(request, agent, after, events.HandoffClaimed, status="running", automatic=True)
        yield to_workroom(turn(briefs.work(charter, after), (*after.context_in, *after.comments_in)), person)


def _for_the_asker(
    charter: Charter, request: AnyEvent, decision: Event[HandoffEvent], handoff: Handoff
) -> Iterator[Output]:
    data, dialogue = decision.data, handoff.asked_in
    is_question = isinstance(data, events.HandoffCommented) and data.question
    if dialogue is None or not (is_question or isinstance(data, _ENDINGS)):
        return
    # A person hears from the notifier in any case, so their agent is woken only when the reply is its job.
    wakes = data.status == "returned" or work_in(conversation_in(dialogue)) is not None
    news = TurnRequested(
        dialogue=dialogue,
        occasion="news",
        text=briefs.news(charter, handoff, is_question=is_question),
        # The chat may have been compacted, or changed for another, since it asked.
        inputs=(request.id, *(handoff.context_in if data.status == "returned" else ())),
        handoff=handoff.id,
        settles=None if is_question else handoff.id,
        wakes=wakes,
    )
    told = request.then(news, WRITER, trail=handoff.trail, audience=decision.audience)
    yield replace(told, person=_person(handoff.requester))


def _workroom(handoff: Handoff) -> str:
    return dialogue_of(handoff.to, workroom_of(handoff.id))


def _person(actor: str) -> str | None:
    return None if is_agent(actor) else actor
