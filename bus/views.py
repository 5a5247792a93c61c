"""Views are folds of the log. Pure code reads and writes them through a `State`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from schemas.envelope import Body, Event

R = TypeVar("R")


@cache
def _adapter(record: Any) -> TypeAdapter[Any]:
    """Making one takes milliseconds, and folds make tables as they go."""
    return TypeAdapter(record)


class Table(Generic[R]):
    """Records by key, in a Redis hash. The part of its name before a colon is its view's name."""

    redis_type = "hash"

    def __init__(self, name: str, record: type[R]) -> None:
        self.name = name
        self._record: Any = record

    def parse(self, stored: str | None) -> R | None:
        return None if stored is None else _adapter(self._record).validator.validate_json(stored)

    def dump(self, record: R) -> str:
        return _adapter(self._record).serializer.to_json(record).decode()

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and other.name == self.name


class Index(Table[int]):
    """Keys ordered by a number, in a sorted set. Folds write it; readers page through it."""

    redis_type = "zset"

    def __init__(self, name: str) -> None:
        super().__init__(name, int)

    def dump(self, record: int) -> str:
        return f"{record:d}"


class Tally(Table[int]):
    """Counts that any number of workers add to at once. Its only change is `State.add`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, int)


Cell = tuple[Table[Any], str]


class Missing(BaseException):
    """The code asked for a record that is not loaded. It is pure, so it is run again once it is.

    No `except Exception` may swallow this, hence the base class.
    """

    def __init__(self, *cells: Cell) -> None:
        self.cells = cells


class State:
    """The records that one batch has loaded, under the changes that it has made."""

    def __init__(self, *, complete: bool = False) -> None:
        self.records: dict[Cell, Any] = {}
        self.changes: dict[Cell, Any] = {}
        """Since the last `keep` or `undo`."""
        self.additions: list[tuple[Tally, str, int]] = []
        self._complete = complete

    def get(self, table: Table[R], key: str) -> R | None:
        cell = (table, key)
        if cell not in self.changes and cell not in self.records and not self._complete:
            raise Missing(cell)
        record: R | None = self.changes[cell] if cell in self.changes else self.records.get(cell)
        return record

    def need(self, *cells: Cell) -> None:
        """Loads several records in one round trip, ahead of the `get` of each."""
        if not self._complete and (absent := [cell for cell in cells if cell not in self.records]):
            raise Missing(*absent)

    def put(self, table: Table[R], key: str, record: R | None) -> None:
        """`None` deletes."""
        self.changes[table, key] = record

    def add(self, tally: Tally, key: str, amount: int) -> None:
        if self._complete:
            self.put(tally, key, (self.get(tally, key) or 0) + amount)
        else:
            self.additions.append((tally, key, amount))

    def keep(self) -> None:
        self.records.update(self.changes)
        self.undo()

    def undo(self) -> None:
        self.changes.clear()
        self.additions.clear()


@dataclass(frozen=True)
class View:
    """`evolve` runs in the commit of each of these events, and again in replay.

    An event has no id or time until it is committed, so a fold reads neither.
    """

    events: tuple[type[Body], ...]
    evolve: Callable[[State, Event[Any]], None]


class Folds:
    def __init__(self, views: Iterable[View], bodies: Iterable[type[Body]]) -> None:
        views = tuple(views)
        self._folds = {
            body: [view.evolve for view in views if issubclass(body, view.events)] for body in bodies
        }

    def __call__(self, state: State, event: Event[Any]) -> None:
        for evolve in self._folds[type(event.data)]:
            evolve(state, event)
