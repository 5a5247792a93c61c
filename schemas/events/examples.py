"""What the router is taught, beside what it learns from people's decisions."""

from schemas.envelope import Body


class ExamplesTaught(Body, frozen=True):
    type = "examples.taught"


class ExamplesForgotten(Body, frozen=True):
    type = "examples.forgotten"


class OwnerAsked(Body, frozen=True):
    """The router is not sure, so a model may settle it before the person is asked."""

    type = "owner.asked"
    profile: str
    conversation: str


class OwnerSuggested(Body, frozen=True):
    type = "owner.suggested"
    conversation: str


class EmbeddingsRequested(Body, frozen=True):
    type = "embeddings.requested"
    profile: str
    request: str


class EmbeddingsMade(Body, frozen=True):
    type = "embeddings.made"
