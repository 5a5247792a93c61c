"""The views as the log says they should be, in a temporary database, so that memory stays flat."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from bus.codec import NewerFormat, Stored
from bus.core import Bus
from bus.step import listings_of
from bus.views import State, Table, Tally
from schemas.envelope import START

R = TypeVar("R")
Progress = Callable[[int], None]

EVENTS_IN_MEMORY = 10_000
_ABSENT: Any = object()

# Ids are random, so with a small cache most writes would first read their page from disk.
_SETTINGS = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -24000;"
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
        self.damaged: list[str] = []
        """The ids of the events that cannot be read, or folded."""
        # By name, since a table's own hash is a call into Python.
        self._tables: dict[str, Table[Any]] = {}
        self._read: dict[tuple[str, str], Any] = {}
        self._written: dict[tuple[str, str], Any] = {}
        self._sums = defaultdict[tuple[str, str], int](int)
        self._listings = defaultdict[str, list[str]](list)
        self._saved: set[str] = set()
        self.db = sqlite3.connect("")
        self.db.executescript(f"{_SETTINGS} CREATE TABLE expected {_CELLS}; CREATE TABLE found {_CELLS};")

    def get(self, table: Table[R], key: str) -> R | None:
        cell = (table.name, key)
        record: R | None = self._written.get(cell, _ABSENT)
        if record is _ABSENT and (record := self._read.get(cell, _ABSENT)) is _ABSENT:
            stored = self.value(self._bus.keys.view(table.name), key) if table.name in self._saved else ""
            record = self._read[cell] = table.parse(stored or None)
        return record

    def put(self, table: Table[R], key: str, record: R | None) -> None:
        self._tables[table.name] = table
        self._written[table.name, key] = record

    def add(self, tally: Tally, key: str, amount: int) -> None:
        """No fold reads a count, so the additions are summed apart."""
        self._sums[tally.name, key] += amount

    def value(self, key: str, field: str) -> str:
        row = self.db.execute(
            "SELECT value FROM expected WHERE key = ? AND field = ?", (key, field)
        ).fetchone()
        return str(row[0]) if row else ""

    async def advance(self, until: str = "+") -> None:
        unsaved = 0
        async for page in self._bus.log.scan(self.position, until):
            self._fold(page)
            self.position, self.events = page[-1].id, self.events + len(page)
            self._progress(self.events)
            unsaved += len(page)
            if unsaved >= EVENTS_IN_MEMORY:
                self._save()
                unsaved = 0
        self._save()

    def _fold(self, page: list[Stored]) -> None:
        decode, fold, wiring = self._bus.log.decode, self._bus.fold, self._bus.wiring
        for stored in page:
            try:
                event = decode(stored)
                for listing in listings_of(event, wiring):
                    self._listings[listing].append(stored.id)
                fold(self, event)
            except (NewerFormat, sqlite3.Error, MemoryError):
                raise
            except Exception:
                # One bad event, and those that build on it, must not stop a restore or an erasure.
                self.damaged.append(stored.id)

    def _save(self) -> None:
        views, kept, dropped = self._bus.keys.views, [], []
        for (name, field), record in self._written.items():
            if record is not None:
                table = self._tables[name]
                kept.append((views + name, field, table.redis_type, table.dump(record)))
            elif name in self._saved:
                dropped.append((views + name, field))
        self._saved.update(name for (name, _), record in self._written.items() if record is not None)
        self.kinds |= {views + name: table.redis_type for name, table in self._tables.items()}
        self.kinds |= {views + name: Tally.redis_type for name, _ in self._sums}
        with self.db:
            self.db.executemany(
                """INSERT INTO expected VALUES (?, ?, 'hash', ?)
                ON CONFLICT (key, field) DO UPDATE SET value = value + excluded.value""",
                ((views + name, field, amount) for (name, field), amount in self._sums.items()),
            )
            self.db.executemany("REPLACE INTO expected VALUES (?, ?, ?, ?)", sorted(kept))
            self.db.executemany("DELETE FROM expected WHERE key = ? AND field = ?", dropped)
            self.db.executemany(
                """INSERT INTO expected VALUES (?, '', 'list', ?)
                ON CONFLICT (key, field) DO UPDATE SET value = value || ' ' || excluded.value""",
                ((views + name, " ".join(self._listings[name])) for name in sorted(self._listings)),
            )
        for each in (self._tables, self._read, self._written, self._sums, self._listings):
            each.clear()
