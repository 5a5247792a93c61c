"""What may be done to a handoff, when, and by whom."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from bus.handlers import Output
from bus.views import State
from schemas.charter import Charter
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events import handoffs as events
from schemas.events.handoffs import OPEN, ChangeRequested, Status, Verb
from services.handoff.outcomes import Start, already_open, change, start_with
from services.views.access import Viewer, is_agent
from services.views.charters import VERSION, current_charter
from services.views.handoffs import HANDOFFS, Handoff


@dataclass(frozen=True)
class Rule:
    event: type[events.HandoffEvent]
    done: str
    when: tuple[Status, ...]
    who: Literal["owner's people", "owner", "asker", "either department", "anyone involved"]
    then: Status | None = None


RULES: dict[Verb, Rule] = {
    "approve": Rule(events.HandoffApproved, "approved", ("blocked",), "owner's people", "ready"),
    "reject": Rule(events.HandoffRejected, "rejected", ("blocked",), "owner's people", "rejected"),
    "claim": Rule(events.HandoffClaimed, "claimed", ("ready",), "owner", "running"),
    "complete": Rule(events.HandoffCompleted, "completed", ("ready", "running"), "owner"),
    "close": Rule(events.HandoffClosed, "closed", ("returned",), "asker", "done"),
    "reassign": Rule(events.HandoffReassigned, "reassigned", OPEN, "either department"),
    "cancel": Rule(events.HandoffCancelled, "cancelled", OPEN, "anyone involved", "cancelled"),
    "comment": Rule(events.HandoffCommented, "commented on", OPEN, "anyone involved"),
    "reopen": Rule(events.HandoffReopened, "reopened", ("done", "rejected", "cancelled"), "anyone involved"),
}

_STANDING: dict[Status, tuple[str, Verb]] = {
    "blocked": ("is waiting for approval", "approve"),
    "ready": ("is ready to be worked on", "complete"),
    "running": ("is being worked on", "complete"),
    "returned": ("is back with the department that asked", "close"),
    "done": ("is done", "reopen"),
    "rejected": ("was rejected", "reopen"),
    "cancelled": ("was cancelled", "reopen"),
}


def requested(state: State, event: AnyEvent, request: ChangeRequested) -> list[Output]:
    state.need(VERSION, (HANDOFFS, request.handoff))
    charter, handoff = current_charter(state), state.get(HANDOFFS, request.handoff)
    if handoff is None:
        raise FleetError(f"There is no handoff {request.handoff}.", "unknown")
    rule = RULES[request.verb]
    _check_right(Viewer(event.actor, charter), handoff, request.verb)
    # People may take over at once from an agent that gave up.
    takes_over = handoff.hold == "agent_gave_up" and "ready" in rule.when and not is_agent(event.actor)
    if handoff.status not in rule.when and not takes_over:
        standing, next_verb = _STANDING[handoff.status]
        advice = f"The next step is: fleetbus handoff {next_verb} {handoff.id}"
        raise FleetError(f"{handoff.id} {standing}, so it cannot be {rule.done}. {advice}", "conflict")
    if request.note and event.person != handoff.requester:
        handoff = replace(handoff, others_steered=True)
    decided = {"status": rule.then} if rule.then else _effect(state, charter, handoff, request, event.time)
    said = {"note": request.note, "conversation": request.conversation}
    return change(event, event.actor, handoff, rule.event, **decided, **said)


def move(charter: Charter, handoff: Handoff, to: str, now: int) -> dict[str, Any]:
    chain = (*handoff.chain, to)
    arrival = {"chain": chain, "previous": handoff.to, "intake": charter.departments[to].intake}
    return {**arrival, **_start_again(charter, handoff, chain, now)}


def _start_again(charter: Charter, handoff: Handoff, chain: tuple[str, ...], now: int) -> Start:
    """An agent would act on other people's words with the requester's rights, so a person looks first."""
    start = start_with(charter, chain, handoff.requester, now)
    if handoff.others_steered and start["hold"] is None and start["to"] in charter.agents:
        start["status"], start["hold"] = "blocked", "approval"
    return start


def _check_right(viewer: Viewer, handoff: Handoff, verb: Verb) -> None:
    if not viewer.sees(handoff):
        raise FleetError(
            f"{handoff.id} is not yours or your department's, so you may not {verb} it.", "forbidden"
        )
    owner, asker = handoff.to, handoff.origin or handoff.to
    match RULES[verb].who:
        case "owner's people" if viewer.person is None:
            raise FleetError(f"Only a person may {verb} {handoff.id}; an agent never can.", "forbidden")
        case "owner's people" | "owner":
            departments = [owner]
        case "asker":
            departments = [asker]
        case "either department" if not viewer.admin:
            departments = sorted({owner, asker})
        case _:
            return
    if not any(viewer.speaks_for(department) for department in departments):
        names = " or ".join(map(viewer.charter.label, departments))
        raise FleetError(f"Only a member of {names} may {verb} {handoff.id}.", "forbidden")


def _effect(
    state: State, charter: Charter, handoff: Handoff, request: ChangeRequested, now: int
) -> dict[str, Any]:
    match request.verb:
        case "complete":
            staged = handoff.origin and charter.departments[handoff.to].handoff == "stage"
            return {"status": "returned" if staged else "done"}
        case "reassign":
            return move(charter, handoff, _new_owner(state, charter, handoff, request.to), now)
        case "reopen":
            return _reopening(state, charter, handoff, now)
        case _:
            if not request.note:
                raise FleetError(f"A comment on {handoff.id} needs a note.")
            return {"question": request.question}


def _new_owner(state: State, charter: Charter, handoff: Handoff, name: str | None) -> str:
    if not name:
        raise FleetError(f"Say which department {handoff.id} goes to.")
    to = charter.department(name)
    if to == handoff.to:
        raise FleetError(f"{handoff.id} is with {charter.label(to)} already.", "conflict")
    if to == handoff.origin:
        raise FleetError(
            f"{charter.label(to)} asked for {handoff.id}, so it cannot own it. Reject or cancel it."
        )
    _check_no_twin(state, handoff, to)
    return to


def _reopening(state: State, charter: Charter, handoff: Handoff, now: int) -> dict[str, Any]:
    for name in (handoff.to, handoff.origin):
        if name and name not in charter.departments:
            raise FleetError(f"{handoff.id} cannot be reopened: '{name}' has left the charter.", "conflict")
    _check_no_twin(state, handoff, handoff.to)
    start = _start_again(charter, handoff, handoff.chain, now)
    # What a person turned down never comes back without a person.
    overruled = handoff.status == "rejected" and start["hold"] is None
    return {**start, "status": "blocked", "hold": "approval"} if overruled else {**start}


def _check_no_twin(state: State, handoff: Handoff, to: str) -> None:
    if twin := already_open(state, handoff.origin, to, handoff.ticket_id):
        raise FleetError(f"The same ticket is already open as {twin.id}.", "conflict")
