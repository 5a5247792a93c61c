"""Lets a model settle what the router is not sure of, before the person is asked."""

from bus.handlers import CancelTimer, Output, Timer
from schemas.events.examples import OwnerAsked, OwnerSuggested
from services.router.case import ROUTER, Case, Request
from services.router.ranking import Ranking

PATIENCE_MS = 10_000

_MODELS_CAN_HELP = ("close", "far", "language")


def ask_model(case: Case, request: Request, trail: str, ranking: Ranking) -> list[Output]:
    """Nothing, if it is for the person to say. A timer asks them anyway should the model stay silent."""
    charter, profile = case.charter, case.charter.router.settled_by
    is_usable = any(charter.profile_of(agent) == profile and case.may_use(agent) for agent in charter.agents)
    if not (profile and is_usable and ranking.doubt in _MODELS_CAN_HELP):
        return []
    asked = OwnerAsked(
        profile=profile,
        conversation=case.conversation,
        messages=tuple(message.id for message in request),
        candidates=ranking.candidates,
        departments=tuple(name for name in charter.departments if name not in ranking.disowned),
    )
    silence = OwnerSuggested(conversation=asked.conversation, messages=asked.messages, profile=profile)
    return [
        Timer(_timer(case), case.event.time + PATIENCE_MS, case.event.then(silence, ROUTER, trail=trail)),
        case.event.then(asked, ROUTER, trail=trail),
    ]


def settled(case: Case, request: Request, suggestion: OwnerSuggested) -> list[Output]:
    thread, owner = case.thread, suggestion.department
    if not (thread and thread.settling and thread.waiting == suggestion.messages):
        return []
    if owner is None or owner not in case.charter.departments:
        return [CancelTimer(_timer(case)), case.asked(thread.offered, thread.trail, adding=None)]
    return [CancelTimer(_timer(case)), *case.given_to(owner, request, thread.trail, "sure", ())]


def _timer(case: Case) -> str:
    return f"settling:{case.conversation}"
