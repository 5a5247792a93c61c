"""What agents keep from one conversation to the next."""

from schemas.envelope import Body
from schemas.events.tools import Call

EVERYONE = "everyone"
"""The scope of a profile-wide memory. The others are `person:ID` and `room:ID`."""


class MemoryEvent(Body, frozen=True):
    profile: str
    scope: str


class RememberingRequested(MemoryEvent, frozen=True):
    type = "memory.remembering_requested"
    text: str
    call: Call


class ForgettingRequested(MemoryEvent, frozen=True):
    type = "memory.forgetting_requested"
    memory: str
    call: Call | None = None
    conversation: str | None = None


class MemoryKept(MemoryEvent, frozen=True):
    type = "memory.kept"
    memory: str
    text: str


class MemoryForgotten(MemoryEvent, frozen=True):
    type = "memory.forgotten"
    memory: str
