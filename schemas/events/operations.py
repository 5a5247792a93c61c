"""Running the fleet: its charter, its tokens and its dead letters."""

from typing import Literal

from schemas.envelope import Body

TokenKind = Literal["person", "agent", "metrics"]


class CharterSubmitted(Body, frozen=True):
    type = "charter.submitted"
    version: str
    charter: dict[str, object]


class CharterApplied(Body, frozen=True):
    type = "charter.applied"
    version: str


class CharterRefused(Body, frozen=True):
    type = "charter.refused"
    version: str
    sentence: str


class TokenCreated(Body, frozen=True):
    type = "token.created"
    token: str
    """Its public id."""
    digest: str
    kind: TokenKind
    created: str
    subject: str | None = None
    """The person or the department."""


class TokenRevoked(Body, frozen=True):
    type = "token.revoked"
    token: str


class WorkFailed(Body, frozen=True):
    """An entry that can never succeed went to the dead letters."""

    type = "work.failed"
    queue: str
    key: str
    event: str
    event_type: str
    reason: str
    attempts: int


class LetterSettled(Body, frozen=True):
    queue: str
    key: str
    event: str


class WorkRetried(LetterSettled, frozen=True):
    type = "work.retried"


class WorkDropped(LetterSettled, frozen=True):
    type = "work.dropped"


class TextErased(Body, frozen=True):
    """Text was taken out of earlier events."""

    type = "text.erased"
    message: str | None = None
    """The id of the event that held it."""
    of: str | None = None
    """The person whose words they were."""
