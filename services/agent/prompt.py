"""A prompt, in a form that belongs to no provider."""

from dataclasses import dataclass

from schemas.events.tools import ToolSpec
from schemas.events.turns import Reply, ToolCall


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
