"""The views as the log says they should be, in a temporary database, so that memory stays flat."""

import sqlite3
from collections.abc import Callable
from typing import Any, TypeVar

from bus.core import Bus
from bus.step import listings_of
from bus.views import State, Table, Tally
from schemas.envelope import START

R = TypeVar("R")
Progress = Callable[[int], None]

EVENTS_IN_MEMORY = 10_000
_ABSENT: Any = object()

# A listing is one cell, whose value is its ids.
_CELLS = "(key TEXT, field TEXT, kind TEXT, value TEXT, PRIMARY KEY (key, field)) WITHOUT ROWID"


class Scratch(State):
    """The folds' `State` in a replay. `expected` holds what they made; `found` is for what the fleet has."""

    def __init__(self, bus: Bus, progress: Progress) -> None:
        super().__init__(complete=True)
        self._bus, self._progress = bus, progress
        self.position, self.events = START, 0
        self.kinds: dict[str, str] = {}
        """The Redis type of each table's key."""
        self._listings: dict[str, list[str]] = {}
        self._sums: dict[tuple[str, str], int] = {}
        self._saved: set[Table[Any]] = set()
        self.db = sqlite3.connect("")
        self.db.executescript(f"CREATE TABLE expected {_CELLS}; CREATE TABLE found {_CELLS};")

    def get(self, table: Table[R], key: str) -> R | None:
        cell = (table, key)
        record: R | None = self.changes.get(cell, _ABSENT)
        if record is _ABSENT and (record := self.records.get(cell, _ABSENT)) is _ABSENT:
            stored = self.value(self._bus.keys.view(table.name), key) if table in self._saved else ""
            record = self.records[cell] = table.parse(stored or None)
        return record

    def add(self, tally: Tally, key: str, amount: int) -> None:
        """No fold reads a count, so the additions are summed apart."""
        cell = (tally.name, key)
        self._sums[cell] = self._sums.get(cell, 0) + amount

    def value(self, key: str, field: str) -> str:
        row = self.db.execute(
            "SELECT value FROM expected WHERE key = ? AND field = ?", (key, field)
        ).fetchone()
        return str(row[0]) if row else ""

    async def advance(self, until: str = "+") -> None:
        bus = self._bus
        decode, fold, unsaved = bus.log.decode, bus.fold, 0
        async for page in bus.log.scan(self.position, until):
            listed = self._listings.setdefault
            for stored in page:
                event = decode(stored)
                fold(self, event)
                for listing in listings_of(event, bus.wiring):
                    listed(listing, []).append(event.id)
            self.position, self.events = page[-1].id, self.events + len(page)
            self._progress(self.events)
            unsaved += len(page)
            if unsaved >= EVENTS_IN_MEMORY:
                self._save()
                unsaved = 0
        self._save()

    def _save(self) -> None:
        view, kept, dropped = self._bus.keys.view, [], []
        for (table, field), record in self.changes.items():
            self.kinds[key := view(table.name)] = table.redis_type
            if record is not None:
                self._saved.add(table)
                kept.append((key, field, table.redis_type, table.dump(record)))
            elif table in self._saved:
                dropped.append((key, field))
        self.kinds |= {view(name): Tally.redis_type for name, _ in self._sums}
        with self.db:
            self.db.executemany(
                """INSERT INTO expected VALUES (?, ?, 'hash', ?)
                ON CONFLICT (key, field) DO UPDATE SET value = value + excluded.value""",
                ((view(name), field, amount) for (name, field), amount in self._sums.items()),
            )
            self.db.executemany("REPLACE INTO expected VALUES (?, ?, ?, ?)", sorted(kept))
            self.db.executemany("DELETE FROM expected WHERE key = ? AND field = ?", dropped)
            self.db.executemany(
                """INSERT INTO expected VALUES (?, '', 'list', ?)
                ON CONFLICT (key, field) DO UPDATE SET value = value || ' ' || excluded.value""",
                ((view(name), " ".join(ids)) for name, ids in sorted(self._listings.items())),
            )
        for each in (self.changes, self.records, self._listings, self._sums):
            each.clear()
