"""A handoff's life: what is asked of it, and what is decided."""

import re
from typing import Literal, get_args

from schemas.envelope import Body
from schemas.errors import Reason
from schemas.events.tools import Call

OpenStatus = Literal["blocked", "ready", "running", "returned"]
Status = Literal[OpenStatus, "done", "rejected", "cancelled"]
Verb = Literal["approve", "reject", "reassign", "claim", "complete", "close", "cancel", "reopen", "comment"]
Hold = Literal["approval", "not_allowed", "loop", "hop_limit", "agent_gave_up"]
"""Why a handoff waits for a person."""

OPEN: tuple[Status, ...] = get_args(OpenStatus)
STATUSES: tuple[Status, ...] = get_args(Status)
VERBS: tuple[Verb, ...] = get_args(Verb)


class HandoffRequested(Body, frozen=True):
    type = "handoff.requested"
    starts_work = True
    to: str
    title: str
    text: str = ""
    """The context written for it."""
    origin: str | None = None
    """The department that asks."""
    ticket_id: str | None = None
    ticket_url: str | None = None
    parent: str | None = None
    """The handoff whose work this one serves."""
    conversation: str | None = None
    call: Call | None = None
    """The tool call that waits for the decision."""


class ChangeRequested(Body, frozen=True):
    type = "handoff.change_requested"
    handoff: str
    verb: Verb
    note: str | None = None
    to: str | None = None
    conversation: str | None = None
    """Where to answer, when it was typed as a chat command."""
    call: Call | None = None
    question: bool = False
    """The comment asks the requester for more."""


class WorkLeft(Body, frozen=True):
    """An agent has stopped working on a handoff that it did not finish."""

    type = "handoff.work_left"
    handoff: str
    why: str


class DeadlinePassed(Body, frozen=True):
    type = "handoff.deadline_passed"
    handoff: str
    deadline: int


class HandoffRefused(Body, frozen=True):
    type = "handoff.refused"
    reason: Reason
    sentence: str
    conversation: str | None = None


class HandoffRepeated(Body, frozen=True):
    """The same request is already open."""

    type = "handoff.repeated"
    handoff: str
    conversation: str | None = None


class HandoffEvent(Body, frozen=True):
    """Something that happened to a handoff, with all that was decided."""

    handoff: str
    status: Status
    to: str
    at: int
    deadline: int | None = None
    hold: Hold | None = None
    note: str | None = None
    conversation: str | None = None
    """Where this step was asked for."""


class HandoffOpened(HandoffEvent, frozen=True):
    type = "handoff.opened"
    title: str
    context_in: tuple[str, ...]
    """The ids of the events whose text is its context."""
    chain: tuple[str, ...]
    """The departments that the work has passed through, this one last."""
    charter: str
    routed: bool = False
    """The router opened it, so follow-ups in its conversation are comments on it."""
    intake: tuple[str, ...] = ()
    origin: str | None = None
    ticket_id: str | None = None
    ticket_url: str | None = None
    parent: str | None = None
    asked_in: str | None = None
    """The dialogue of the agent that asked."""


class HandoffMoved(HandoffEvent, frozen=True):
    chain: tuple[str, ...]
    previous: str
    intake: tuple[str, ...] = ()


class HandoffReassigned(HandoffMoved, frozen=True):
    type = "handoff.reassigned"


class HandoffEscalated(HandoffMoved, frozen=True):
    type = "handoff.escalated"


class HandoffApproved(HandoffEvent, frozen=True):
    type = "handoff.approved"


class HandoffRejected(HandoffEvent, frozen=True):
    type = "handoff.rejected"


class HandoffClaimed(HandoffEvent, frozen=True):
    type = "handoff.claimed"
    automatic: bool = False
    """The department's own agent took it as soon as it was ready."""


class HandoffCompleted(HandoffEvent, frozen=True):
    type = "handoff.completed"


class HandoffClosed(HandoffEvent, frozen=True):
    type = "handoff.closed"


class HandoffCancelled(HandoffEvent, frozen=True):
    type = "handoff.cancelled"


class HandoffReopened(HandoffEvent, frozen=True):
    type = "handoff.reopened"


class HandoffCommented(HandoffEvent, frozen=True):
    type = "handoff.commented"
    question: bool = False


class HandoffGivenUp(HandoffEvent, frozen=True):
    """Its agent did not finish, so it waits for a person."""

    type = "handoff.given_up"


class HandoffReminded(HandoffEvent, frozen=True):
    type = "handoff.reminded"


class HandoffStalled(HandoffEvent, frozen=True):
    """It outlived its reminder, and has nowhere to escalate to."""

    type = "handoff.stalled"


def handoff_id(typed: str) -> str | None:
    """`H-42`, however it was typed: `h-42`, `H42` or `42`."""
    match = re.fullmatch(r"(?:h-?)?0*([0-9]{1,12})[.,:]?", typed.strip(), re.IGNORECASE)
    return f"H-{match[1]}" if match else None
