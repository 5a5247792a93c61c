"""Several agents in one conversation."""

from typing import Literal

from schemas.envelope import Body
from schemas.events.turns import Setting

Why = Literal["passes", "rounds", "responses", "person", "stopped", "superseded"]


class GroupEvent(Body, frozen=True):
    conversation: str


class DiscussionRequested(GroupEvent, frozen=True):
    type = "discussion.requested"
    members: tuple[str, ...]
    named: tuple[str, ...]
    """The members whom the person addressed, if any."""
    inputs: tuple[str, ...]
    setting: Setting
    unverified: bool = False


class DiscussionCommanded(GroupEvent, frozen=True):
    type = "discussion.commanded"
    command: Literal["stop", "status"]


class DiscussionStarted(GroupEvent, frozen=True):
    type = "discussion.started"
    request: DiscussionRequested
    order: str


class FloorGiven(GroupEvent, frozen=True):
    type = "discussion.floor_given"
    agent: str
    round: int
    then: tuple[str, ...]
    """Who else is still to speak in this round."""


class MemberHeard(GroupEvent, frozen=True):
    type = "discussion.member_heard"
    agent: str
    said_in: str | None = None
    """The id of the event that holds its words; none for a pass or a failure."""
    named: tuple[str, ...] = ()
    late: bool = False
    """It had lost the floor by then."""


class DiscussionEnded(GroupEvent, frozen=True):
    type = "discussion.ended"
    order: str
    why: Why
