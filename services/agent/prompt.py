"""A prompt, in a form that belongs to no provider."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from schemas.events.tools import ToolSpec
from schemas.events.turns import Reply, ToolCall

CHARS_A_TOKEN = 3


@dataclass(frozen=True)
class Image:
    media_type: str
    content: bytes


@dataclass(frozen=True)
class Input:
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Results:
    """One for each call of the reply before it, in the same order."""

    of: tuple[tuple[ToolCall, str], ...]


Message = Input | Reply | Results


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: list[Message]
    """The first is an `Input`, and the last is no `Reply`."""
    tools: tuple[ToolSpec, ...] = ()


def transcript(history: Sequence[Message]) -> Iterator[str]:
    for message in history:
        match message:
            case Input():
                yield f"Input: {message.text}"
            case Reply():
                calls = "".join(f"\n(called {call.name} {call.arguments})" for call in message.calls)
                yield f"Agent: {message.text}{calls}"
            case Results():
                yield "\n".join(f"Result of {call.name}: {text}" for call, text in message.of)
