"""What the dashboard counts and finds: use by real people, flows of work, and its lists.

Many workers fold into these, so each write is an addition, or needs no look at what was there.
"""

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, Literal

from bus.dead_letters import letter_id
from bus.views import Index, State, Tally, View
from schemas.envelope import Event, position
from schemas.events import handoffs, messages, tools
from schemas.events.groups import DiscussionRequested
from schemas.events.jobs import RUN_TRAIL
from schemas.events.operations import LetterSettled, WorkFailed
from schemas.events.turns import TurnRequested, agent_in, conversation_in, is_unattended
from services.views.access import is_agent
from services.views.handoffs import HANDOFFS

Period = Literal["day", "week"]

UNFINISHED: tuple[handoffs.Status, ...] = ("blocked", "ready", "running")
DEAD_LETTERS = Index("adoption:dead-letters")

_WORD = re.compile(r"\w{2,40}")
_WORDS_KEPT = 16
_EPOCH, _DAY_MS = date(1970, 1, 1).toordinal(), 24 * 3600 * 1000


def day_at(milliseconds: int) -> date:
    """In UTC: the company's time zone may change, and a replay must count the same."""
    return date.fromordinal(_EPOCH + milliseconds // _DAY_MS)


def start_of(period: Period, day: date) -> date:
    return day - timedelta(day.weekday()) if period == "week" else day


@lru_cache(1024)
def counts(day: date, person: str = "") -> Tally:
    """By `DEPARTMENT|MEASURE`: everyone's, or one person's share, so that admins can be left out."""
    return Tally(f"adoption:counts:{day}:{person}")


@lru_cache(1024)
def people(period: Period, day: date, department: str) -> Tally:
    return Tally(f"adoption:people:{period}:{start_of(period, day)}:{department}")


def flows(day: date) -> Tally:
    """Handoffs by `FROM|TO`. The front desk's `FROM` is empty."""
    return Tally(f"adoption:flows:{day}")


def overdue(department: str) -> Index:
    return Index(f"adoption:overdue:{department}")


def titled(word: str) -> Index:
    return Index(f"adoption:word:{word}")


def words_in(text: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold())))[:_WORDS_KEPT]


def approvals(scope: str) -> Index:
    """`scope` is `to:AGENT` or `by:PERSON`."""
    return Index(f"adoption:approvals:{scope}")


def conversations(person: str, addressed: str) -> Index:
    return Index(f"adoption:conversations:{person}:{addressed}")


def _evolve(state: State, event: Event[Any]) -> None:
    match data := event.data:
        case handoffs.HandoffEvent():
            _file_handoff(state, data)
            _count_handoff(state, event)
        case tools.ApprovalOpened() | tools.ApprovalClosed():
            expires = data.expires if isinstance(data, tools.ApprovalOpened) else None
            for scope in (f"to:{agent_in(data.dialogue)}", f"by:{event.person}"):
                state.put(approvals(scope), data.approval, expires)
        case WorkFailed():
            state.put(DEAD_LETTERS, letter_id(data), position(data.event)[0])
        case LetterSettled():
            state.put(DEAD_LETTERS, letter_id(data), None)
        case _ if event.cause and event.person:
            _note_message(state, event, event.person, position(event.cause)[0])


VIEW = View(
    (
        handoffs.HandoffEvent,
        tools.ApprovalOpened,
        tools.ApprovalClosed,
        WorkFailed,
        LetterSettled,
        messages.MessageRouted,
        messages.AgentChosen,
        messages.QuestionAsked,
        TurnRequested,
        DiscussionRequested,
    ),
    _evolve,
)


def _note_message(state: State, event: Event[Any], person: str, at: int) -> None:
    data, asked = event.data, list[str]()
    match data:
        case messages.MessageRouted() if data.how != "follow_up":
            asked = [data.department]
        case TurnRequested(occasion="message"):
            asked = [agent_in(data.dialogue)]
        case DiscussionRequested():
            asked = list(data.named or data.members)
    for department in asked if _is_real(person, event.trail) else ():
        _request(state, day_at(at), person, department)
    if not isinstance(data, TurnRequested | DiscussionRequested) and data.conversation.startswith(
        f"{person}~"
    ):
        state.put(conversations(person, getattr(data, "addressed", None) or ""), data.conversation, at)


def _file_handoff(state: State, data: handoffs.HandoffEvent) -> None:
    number = int(data.handoff.removeprefix("H-"))
    match data:
        case handoffs.HandoffOpened():
            state.add(flows(day_at(data.at)), f"{data.origin or ''}|{data.to}", 1)
            for word in words_in(f"{data.ticket_id or ''} {data.title}"):
                state.put(titled(word), data.handoff, number)
        case handoffs.HandoffMoved():
            state.add(flows(day_at(data.at)), f"{data.previous}|{data.to}", 1)
            state.put(overdue(data.previous), data.handoff, None)
        case _ if data.status not in UNFINISHED:
            state.put(overdue(data.to), data.handoff, None)
        case handoffs.HandoffReminded() | handoffs.HandoffStalled():
            state.put(overdue(data.to), data.handoff, number)


def _count_handoff(state: State, event: Event[handoffs.HandoffEvent]) -> None:
    """A handoff counts on the day that it was opened, so a share compares the same handoffs."""
    data = event.data
    if isinstance(data, handoffs.HandoffOpened):
        person, opened, asked_in = event.person or event.actor, data.at, data.asked_in
    else:
        # Only the handoff writer changes this record, and never the parts read here.
        handoff = state.get(HANDOFFS, data.handoff)
        assert handoff
        person, opened, asked_in = handoff.requester, handoff.opened_at, handoff.asked_in
    if not _is_real(person, event.trail) or (asked_in and is_unattended(conversation_in(asked_in))):
        return
    day = day_at(opened)
    match data:
        case handoffs.HandoffOpened():
            _add(state, day, person, data.to, received=1)
            if asked_in:
                _add(state, day, person, agent_in(asked_in), handed_off=1)
            elif not data.routed:
                _request(state, day, person, data.to)
        case handoffs.HandoffMoved():
            _add(state, day, person, data.to, received=1)
            if isinstance(data, handoffs.HandoffReassigned):
                _add(state, day, person, data.previous, misrouted=1)
        case handoffs.HandoffApproved():
            _add(state, day, person, data.to, approved=1, approve_ms=data.at - opened)
        case handoffs.HandoffCompleted():
            _add(state, day, person, data.to, resolved=1, resolve_ms=data.at - opened)


def _is_real(person: str, trail: str) -> bool:
    return not (is_agent(person) or person.startswith("worker:") or trail.startswith(f"{RUN_TRAIL}-"))


def _request(state: State, day: date, person: str, department: str) -> None:
    _add(state, day, person, department, requests=1)
    state.add(people("day", day, department), person, 1)
    state.add(people("week", day, department), person, 1)


def _add(state: State, day: date, person: str, department: str, **amounts: int) -> None:
    for tally in (counts(day), counts(day, person)):
        for measure, amount in amounts.items():
            state.add(tally, f"{department}|{measure}", amount)
