"""Where the router has bound each conversation, or what it is waiting to hear."""

from dataclasses import dataclass

from bus.views import State, Table, View
from schemas.envelope import Event
from schemas.events.messages import AgentChosen, Candidate, MessageRouted, QuestionAsked, QuestionDropped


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


THREADS = Table("threads", Thread)


def _evolve(
    state: State, event: Event[MessageRouted | AgentChosen | QuestionAsked | QuestionDropped]
) -> None:
    data, thread = event.data, None
    if isinstance(data, MessageRouted):
        thread = Thread(event.trail, department=data.department, addressed=data.addressed, latest=event.cause)
    elif isinstance(data, AgentChosen):
        thread = Thread(event.trail, agent=data.agent, addressed=data.addressed)
    elif isinstance(data, QuestionAsked):
        before = state.get(THREADS, data.conversation)
        waiting = (*(before.waiting if before else ()), *([data.message] if data.message else ()))
        thread = Thread(event.trail, offered=data.candidates, waiting=waiting)
    state.put(THREADS, data.conversation, thread)


VIEW = View((MessageRouted, AgentChosen, QuestionAsked, QuestionDropped), _evolve)
