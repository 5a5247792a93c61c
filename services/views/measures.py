"""Running totals for /metrics. They are folded from the log, so no restart or replica can skew them."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

from bus.views import State, Tally, View
from schemas.envelope import Event
from schemas.events import handoffs, jobs, messages, turns
from schemas.events.operations import WorkFailed
from schemas.wiring import CHAT, NOTIFIER
from services.views.handoffs import HANDOFFS

TOTALS = Tally("measures")


@dataclass(frozen=True)
class Count:
    name: str

    def key(self, *labels: str) -> str:
        return "|".join((self.name, *labels))

    def add(self, state: State, *labels: str, amount: int = 1) -> None:
        if amount:
            state.add(TOTALS, self.key(*labels), amount)


@dataclass(frozen=True)
class Timing(Count):
    bounds_s: tuple[float, ...]

    def observe(self, state: State, milliseconds: int, *labels: str) -> None:
        """Each bucket is kept under its bound, and holds only what no lower one does."""
        bound = (*self.bounds_s, "+Inf")[bisect_left(self.bounds_s, milliseconds / 1000)]
        self.add(state, *labels, str(bound))
        self.add(state, *labels, "ms", amount=max(milliseconds, 0))


_HOUR = 3600
_WAITS_S = (1, 10, 60, 300, 900, _HOUR, 4 * _HOUR, 8 * _HOUR, 24 * _HOUR, 72 * _HOUR, 168 * _HOUR)

RECEIVED = Count("handoffs_received")
ENDED = Count("handoffs_ended")
ROUTED = Count("router_outcomes")
TOKENS = Count("model_tokens")
UNANSWERED = Count("model_calls_unanswered")
UNDELIVERED = Count("delivery_failures")
APPROVAL = Timing("handoff_approval_seconds", _WAITS_S)
RESOLUTION = Timing("handoff_resolution_seconds", _WAITS_S)
MODEL = Timing("model_seconds", (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160))
LATENESS = Timing("cron_lateness_seconds", (0.01, 0.05, 0.25, 1, 5, 30, 60, 300, _HOUR))

_ENDINGS = (
    handoffs.HandoffCompleted,
    handoffs.HandoffClosed,
    handoffs.HandoffRejected,
    handoffs.HandoffCancelled,
)


def _evolve(state: State, event: Event[Any]) -> None:
    data = event.data
    if isinstance(data, _ENDINGS) and data.status not in handoffs.OPEN:
        ENDED.add(state, data.to, data.status)
    match data:
        case handoffs.HandoffOpened() | handoffs.HandoffMoved():
            RECEIVED.add(state, data.to)
        case handoffs.HandoffApproved():
            APPROVAL.observe(state, _age(state, data), data.to)
        case handoffs.HandoffCompleted():
            RESOLUTION.observe(state, _age(state, data), data.to)
        case messages.MessageRouted() | messages.AgentChosen():
            ROUTED.add(state, data.how)
        case messages.QuestionAsked():
            ROUTED.add(state, "asked")
        case turns.ModelAnswered():
            MODEL.observe(state, data.milliseconds, data.profile)
            for kind, amount in data.reply.usage:
                TOKENS.add(state, data.profile, kind, amount=amount)
        case turns.ModelUnanswered():
            UNANSWERED.add(state, data.why)
        case jobs.RunStarted():
            LATENESS.observe(state, data.late_ms)
        case WorkFailed() if data.queue in (NOTIFIER, CHAT):
            UNDELIVERED.add(state)


def _age(state: State, data: handoffs.HandoffEvent) -> int:
    handoff = state.get(HANDOFFS, data.handoff)
    assert handoff
    return data.at - handoff.opened_at


VIEW = View(
    (
        handoffs.HandoffEvent,
        messages.MessageRouted,
        messages.AgentChosen,
        messages.QuestionAsked,
        turns.ModelAnswered,
        turns.ModelUnanswered,
        jobs.RunStarted,
        WorkFailed,
    ),
    _evolve,
)
