"""Each group's discussion: whose turn it is, and what each member has not yet heard."""

from dataclasses import dataclass, field, replace

from bus.views import State, Table, View
from schemas.envelope import Event
from schemas.events import groups as events
from schemas.events.groups import DiscussionRequested, GroupEvent

_UNHEARD_KEPT = 50


@dataclass(frozen=True)
class Discussion:
    request: DiscussionRequested
    order: str
    trail: str
    person: str | None
    audience: tuple[str, ...]
    taking_part: tuple[str, ...]
    unheard: dict[str, tuple[str, ...]] = field(default_factory=dict)
    is_over: bool = False
    round: int = 0
    speaker: str | None = None
    then: tuple[str, ...] = ()
    responses: int = 0

    @property
    def floor(self) -> str | None:
        """Names the one turn whose end the discussion waits for."""
        return f"{self.order}|{self.round}|{self.speaker}" if self.speaker else None


DISCUSSIONS = Table("discussions", Discussion)
OWN_EVENTS = (events.DiscussionStarted, events.FloorGiven, events.MemberHeard, events.DiscussionEnded)


def advanced(before: Discussion | None, event: Event[GroupEvent]) -> Discussion:
    data = event.data
    if isinstance(data, events.DiscussionStarted):
        request, earlier = data.request, before.unheard if before else {}
        unheard = {
            member: (*earlier.get(member, ()), *request.inputs)[-_UNHEARD_KEPT:] for member in request.members
        }
        taking_part = request.named or request.members
        return Discussion(
            request, data.order, event.trail, event.person, event.audience, taking_part, unheard
        )
    assert before is not None
    match data:
        case events.FloorGiven():
            unheard = before.unheard | {data.agent: ()}
            return replace(before, round=data.round, speaker=data.agent, then=data.then, unheard=unheard)
        case events.MemberHeard():
            return _heard(before, data)
        case _:
            return replace(before, is_over=True, speaker=None)


def _heard(before: Discussion, data: events.MemberHeard) -> Discussion:
    unheard = {
        member: (*ids, data.said_in)[-_UNHEARD_KEPT:] if data.said_in and member != data.agent else ids
        for member, ids in before.unheard.items()
    }
    if data.late:
        return replace(before, unheard=unheard)
    return replace(
        before,
        unheard=unheard,
        speaker=None,
        responses=before.responses + bool(data.said_in),
        taking_part=tuple(dict.fromkeys((*before.taking_part, *data.named))),
    )


def _evolve(state: State, event: Event[GroupEvent]) -> None:
    name = event.data.conversation
    state.put(DISCUSSIONS, name, advanced(state.get(DISCUSSIONS, name), event))


VIEW = View(OWN_EVENTS, _evolve)
