"""What the router is taught, beside what it learns from people's decisions, and what it asks of models."""

from schemas.envelope import Body, Value
from schemas.errors import Reason
from schemas.events.messages import Candidate


class Taught(Value, frozen=True):
    text: str
    department: str


class ExamplesTaught(Body, frozen=True):
    type = "examples.taught"
    examples: tuple[Taught, ...]
    at: int


class ExamplesForgotten(Body, frozen=True):
    type = "examples.forgotten"
    examples: tuple[str, ...]


class OwnerAsked(Body, frozen=True):
    """The router is not sure, so a model may settle it before the person is asked."""

    type = "owner.asked"
    profile: str
    conversation: str
    messages: tuple[str, ...]
    """The ids of the messages that make up the request."""
    candidates: tuple[Candidate, ...]
    departments: tuple[str, ...]
    """Those that the model may choose from."""


class OwnerSuggested(Body, frozen=True):
    type = "owner.suggested"
    conversation: str
    messages: tuple[str, ...]
    profile: str
    department: str | None = None
    """None: the model was not sure either, or gave no answer in time."""
    day: str | None = None
    """The company's date, under which its tokens count."""
    tokens: int = 0


class EmbeddingsRequested(Body, frozen=True):
    """The texts, and then their vectors, wait in a key that expires, so the log keeps no copy of either."""

    type = "embeddings.requested"
    profile: str
    request: str


class EmbeddingsMade(Body, frozen=True):
    type = "embeddings.made"
    failure: str | None = None
    reason: Reason = "invalid"
