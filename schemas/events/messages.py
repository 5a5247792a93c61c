"""What people say, where it is sent, and what the fleet tells them."""

from typing import ClassVar, Literal

from schemas.charter import Charter
from schemas.envelope import Body, Value


class Said(Body, frozen=True):
    """A line that people see in a conversation."""

    role: ClassVar[Literal["person", "agent", "fleet"]]
    conversation: str
    text: str


class Posted(Value, frozen=True):
    """A message as it stands in a chat."""

    id: str
    link: str
    sent_ms: int
    is_command: bool = False
    guest_name: str | None = None


class MessageReceived(Said, frozen=True):
    type = "message.received"
    role = "person"
    starts_work = True
    to: str | None = None
    room: str | None = None
    """Set when others than the person can read along."""
    open_room: bool = False
    unthreaded: bool = False
    """The conversation never ends, as a DM does not, so its subject may change."""
    about: str | None = None
    """The handoff or approval that a command means when it names none."""
    background: tuple[str, ...] = ()
    """The ids of events whose text an agent reads first."""
    unverified: bool = False
    """The background holds words of people who are not allowed to use the fleet."""
    live: bool = False
    posted: Posted | None = None


class Candidate(Value, frozen=True):
    department: str
    score: float
    phrase: str | None = None
    """What it owns that came closest."""


class MessageRouted(Body, frozen=True):
    type = "message.routed"
    conversation: str
    department: str
    how: Literal["sure", "picked", "addressed", "follow_up"]
    messages: tuple[str, ...]
    """The ids of the messages that make up the request."""
    title: str
    requester: str
    charter: str
    addressed: str | None = None
    candidates: tuple[Candidate, ...] = ()
    comment: str | None = None
    """A follow-up's text, for the handoff that is open in this conversation."""


class AgentChosen(Body, frozen=True):
    """An agent or a group takes the request, and the conversation stays with it."""

    type = "message.agent_chosen"
    conversation: str
    agent: str
    how: Literal["sure", "picked", "addressed"]
    charter: str
    addressed: str | None = None
    candidates: tuple[Candidate, ...] = ()


class AgentMissed(Body, frozen=True):
    """No worker served the agent when a message came for it."""

    type = "message.agent_missed"
    conversation: str
    agent: str


class QuestionAsked(Said, frozen=True):
    """The router was not sure, so the person picks."""

    type = "question.asked"
    role = "fleet"
    candidates: tuple[Candidate, ...]
    message: str | None = None
    """The message that this question adds to the waiting request."""


class QuestionDropped(Said, frozen=True):
    type = "question.dropped"
    role = "fleet"


class NoticePosted(Said, frozen=True):
    """A receipt or other word from the fleet, written by code."""

    type = "notice.posted"
    role = "fleet"
    handoff: str | None = None
    status: str | None = None
    in_public: str | None = None
    """What a public channel is told instead, since the text holds words from a private conversation."""
    sign_in: bool = False
    """A one-time link for its person is added when it is delivered, and so never enters the log."""
    approval: str | None = None
    """The approval that it asks for."""
    webhook: str | None = None
    """The department whose webhook gets it too."""


class WebhookDelivered(Body, frozen=True):
    type = "webhook.delivered"
    department: str


def inbox_of(department: str) -> str:
    """The conversation in which a department is told things."""
    return f"@{department}"


def department_at(conversation: str) -> str | None:
    """Whose inbox this is."""
    return conversation[1:] if conversation.startswith("@") else None


def holder_of(conversation: str) -> str:
    """The person, chat room or inbox whose conversation this is."""
    return conversation.partition("~")[0]


def inbox_notice(
    charter: Charter, department: str, text: str, handoff: str | None = None, status: str | None = None
) -> NoticePosted:
    entry = charter.departments.get(department)
    return NoticePosted(
        conversation=inbox_of(department),
        text=text,
        handoff=handoff,
        status=status,
        webhook=department if entry and entry.has_webhook else None,
    )


def direct_line(person: str) -> str:
    """The conversation in which a person is told what they did not ask for there. It reaches their DMs."""
    return f"{person}~fleet"


def main_chat(person: str, agent: str) -> str:
    return f"{person}~{agent}"
