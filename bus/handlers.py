"""What a worker is: a queue and a handler."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from bus.views import State
from schemas.envelope import AnyEvent, Event

TRAIL: ContextVar[str | None] = ContextVar("trail", default=None)
"""The trail of the event that this task is handling, for log lines."""


@dataclass(frozen=True)
class Timer:
    """Appends `event` once, at `due` (in milliseconds on the server's clock). It replaces any of its name."""

    name: str
    due: int
    event: AnyEvent


@dataclass(frozen=True)
class CancelTimer:
    name: str


Output = AnyEvent | Timer | CancelTimer


@dataclass(frozen=True)
class Decider:
    """Pure and quick: it does no I/O, and may be run more than once for an event."""

    queue: str
    decide: Callable[[State, Event[Any]], Sequence[Output]]


@dataclass(frozen=True)
class Doer:
    """Slow or outside work. It may be repeated after a crash, but only one outcome is committed."""

    queue: str
    do: Callable[[Event[Any]], Awaitable[Sequence[Output]]]
    slots: int


Worker = Decider | Doer


class Retry(Exception):
    """A fault outside. The entry frees its slot, keeps its place in its key's order, and comes back."""

    def __init__(self, reason: str, *, patience_s: float, after_s: float = 0) -> None:
        super().__init__(reason)
        self.patience_s = patience_s
        """How old the event may grow before it goes to the dead letters."""
        self.after_s = after_s
        """The shortest wait, where the other side has named one."""


class Hopeless(Exception):
    """No repeat can help, so the entry goes to the dead letters at once."""
