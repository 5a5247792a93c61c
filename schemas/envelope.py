"""What every event has, whatever happened."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, Field

FORMAT = 1
"""The version of everything stored: events, keys and queue entries."""
START = "0-0"
"""An id that comes before every event's."""


class Value(BaseModel, frozen=True, defer_build=True, hide_input_in_errors=True):
    """A part of an event."""


class Body(Value, frozen=True):
    """What happened. Each subclass names its `type` in the past tense."""

    type: ClassVar[str]
    starts_work: ClassVar[bool] = False
    """A source may not publish it while Redis is nearly full."""


B_co = TypeVar("B_co", bound=Body, covariant=True)
B = TypeVar("B", bound=Body)


@dataclass(slots=True)
class Event(Generic[B_co]):
    data: B_co
    trail: str
    actor: str
    """Who did it: a person's id, `agent:NAME` or `worker:NAME`."""
    person: str | None = None
    """On whose behalf."""
    audience: tuple[str, ...] = ()
    """Who may read it, beside admins: `person:ID`, `department:NAME` or `handoff:ID`."""
    cause: str | None = None
    via: str | None = None
    """The cause's trail, when it is not this one."""
    v: int = FORMAT
    id: Annotated[str, Field(exclude=True)] = ""
    """The log's id for it; empty until it is committed."""

    @property
    def time(self) -> int:
        """When it was committed, in milliseconds on the server's clock."""
        return position(self.id)[0]

    def then(
        self, data: B, actor: str, *, trail: str | None = None, audience: tuple[str, ...] | None = None
    ) -> "Event[B]":
        """An event that this one causes."""
        trail = trail or self.trail
        via = None if trail == self.trail else self.trail
        readers = self.audience if audience is None else audience
        return Event(data, trail, actor, self.person, readers, self.id, via)


AnyEvent = Event[Body]


def position(event_id: str) -> tuple[int, int]:
    """Sorts ids in the log's order."""
    milliseconds, _, sequence = event_id.partition("-")
    return int(milliseconds), int(sequence)


def short_id(letter: str, event_id: str, length: int = 8) -> str:
    """A name that people can type, for what no single writer could number."""
    return f"{letter}-{hashlib.sha256(event_id.encode()).hexdigest()[:length]}"


Address = tuple[str, str]
"""A queue, and the key within it under which order is kept."""


@dataclass(frozen=True)
class Wiring:
    """All that the bus needs to know about an application's events."""

    recipients: Mapping[type[Body], Callable[[Any], Iterable[Address]]]
    listings: Callable[[AnyEvent], Iterable[str]] = lambda _: ()
    """The lists, beside its trail, that an event's id is added to."""
