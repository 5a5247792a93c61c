"""Where the router has bound each conversation, or what it is waiting to hear."""

from dataclasses import dataclass

from bus.views import State, Table, View
from schemas.envelope import Event
from schemas.events.messages import Candidate, MessageRouted, QuestionAsked, QuestionDropped


@dataclass(frozen=True)
class Thread:
    trail: str
    department: str | None = None
    addressed: str | None = None
    offered: tuple[Candidate, ...] = ()
    """The choices in the pending question."""
    waiting: tuple[str, ...] = ()
    """The ids of the messages that wait for its answer."""


THREADS = Table("threads", Thread)


def _evolve(state: State, event: Event[MessageRouted | QuestionAsked | QuestionDropped]) -> None:
    data, thread = event.data, None
    if isinstance(data, MessageRouted):
        thread = Thread(event.trail, data.department, data.addressed)
    elif isinstance(data, QuestionAsked):
        before = state.get(THREADS, data.conversation)
        waiting = (*(before.waiting if before else ()), *([data.message] if data.message else ()))
        thread = Thread(event.trail, offered=data.candidates, waiting=waiting)
    state.put(THREADS, data.conversation, thread)


VIEW = View((MessageRouted, QuestionAsked, QuestionDropped), _evolve)
