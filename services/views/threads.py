"""Where the router has bound each conversation, or what it is waiting to hear."""

from dataclasses import dataclass
from typing import Any

from bus.views import State, Table, View
from schemas.envelope import Event
from schemas.events.examples import OwnerAsked
from schemas.events.messages import AgentChosen, Candidate, MessageRouted, QuestionAsked, QuestionDropped
from services.views import examples


@dataclass(frozen=True)
class Thread:
    trail: str
    department: str | None = None
    agent: str | None = None
    addressed: str | None = None
    latest: str | None = None
    """The id of the last message that went to the department."""
    offered: tuple[Candidate, ...] = ()
    """The choices in the pending question."""
    waiting: tuple[str, ...] = ()
    """The ids of the messages that wait for its answer."""
    settling: bool = False
    """A model has been asked, and the person not yet."""


THREADS = Table("threads", Thread)


def _evolve(
    state: State, event: Event[MessageRouted | AgentChosen | OwnerAsked | QuestionAsked | QuestionDropped]
) -> None:
    data, thread = event.data, None
    if isinstance(data, MessageRouted):
        thread = Thread(event.trail, department=data.department, addressed=data.addressed, latest=event.cause)
        _note(state, event, data.messages, data.department)
    elif isinstance(data, AgentChosen):
        thread = Thread(event.trail, agent=data.agent, addressed=data.addressed)
        if data.how != "addressed" and event.cause:
            added = None if data.how == "picked" else event.cause
            _note(state, event, _request(state, data.conversation, added), data.agent)
    elif isinstance(data, OwnerAsked):
        thread = Thread(event.trail, offered=data.candidates, waiting=data.messages, settling=True)
    elif isinstance(data, QuestionAsked):
        request = _request(state, data.conversation, data.message)
        thread = Thread(event.trail, offered=data.candidates, waiting=request)
        _note(state, event, request, None)
    state.put(THREADS, data.conversation, thread)


VIEW = View((MessageRouted, AgentChosen, OwnerAsked, QuestionAsked, QuestionDropped), _evolve)


def _request(state: State, conversation: str, added: str | None) -> tuple[str, ...]:
    before = state.get(THREADS, conversation)
    return tuple(dict.fromkeys([*(before.waiting if before else ()), *([added] if added else ())]))


def _note(state: State, event: Event[Any], request: tuple[str, ...], owner: str | None) -> None:
    """Only a thread knows which messages a pick was about, so the examples view is told from here."""
    how, offered = event.data.how if owner else "asked", event.data.candidates
    likeliest = owner if how == "sure" or not offered else offered[0].department
    if how in ("addressed", "follow_up") or not (request and likeliest):
        return
    guess = examples.Guess(
        text_in=request,
        requester=event.person or "",
        department=likeliest,
        sure=how == "sure",
        placed=bool(owner),
    )
    examples.guessed(state, guess)
    # An agent's token can answer a question too, but only a person teaches.
    if how == "picked" and owner and event.person:
        examples.picked(state, event.person, request, owner)
