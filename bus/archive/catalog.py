"""One archive's folder: its sealed files, and a SQLite index that can be made again from the log."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path

from bus.archive import files
from bus.codec import Stored
from schemas.envelope import START, position

Lister = Callable[[Stored], Iterable[str]]
"""The keys of the listings that an event is in."""

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS files (number INTEGER PRIMARY KEY, name TEXT, events INTEGER, last TEXT);
CREATE TABLE IF NOT EXISTS blocks (
    last TEXT PRIMARY KEY, file INTEGER, offset INTEGER, length INTEGER
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS listings (key TEXT, file INTEGER, ids TEXT, PRIMARY KEY (key, file)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS records (
    key TEXT, field TEXT, kind TEXT, value TEXT, since TEXT, PRIMARY KEY (key, field)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS ranks ON records (key, CAST(value AS INTEGER)) WHERE kind = 'zset';
"""
_BLOCKS = "SELECT blocks.last, name, offset, length FROM blocks CROSS JOIN files ON file = number"


def sortable(event_id: str) -> str:
    return "{:015}-{:020}".format(*position(event_id))


def stem(number: int, edition: int = 0) -> str:
    """Erasure writes a file's next edition."""
    return f"{number:08}.{edition:04}"


def numbers_of(file: Path) -> tuple[int, int]:
    number, edition, _ = file.name.split(".", 2)
    return int(number), int(edition)


class Catalog:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "index.sqlite"
        self.db = sqlite3.connect(self.path)
        self.db.executescript(f"PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; {_SCHEMA}")

    @property
    def stamp(self) -> int:
        """It grows before Redis lets go of a record, so an index that was lost or put back shows."""
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    @stamp.setter
    def stamp(self, value: int) -> None:
        self.db.execute(f"PRAGMA user_version = {value:d}")

    def count(self) -> int:
        return int(self.db.execute("SELECT total(events) FROM files").fetchone()[0])

    def through(self) -> str:
        row = self.db.execute("SELECT last FROM files ORDER BY number DESC LIMIT 1").fetchone()
        return str(row[0]) if row else START

    def files(self) -> list[Path]:
        return [self.folder / name for (name,) in self.db.execute("SELECT name FROM files ORDER BY number")]

    async def catch_up(self, lister: Lister) -> None:
        """Indexes the files that are new, and drops drafts and the editions that have been replaced."""
        found = sorted(self.folder.glob(f"[0-9]*.[0-9]*.*{files.SUFFIX}"))
        latest, known = {numbers_of(file)[0]: file for file in found}, set(self.files())
        for file in latest.values():
            if file not in known:
                await self._add(file, lister)
        if stale := [*(set(found) - set(latest.values())), *self.folder.glob(f"*{files.DRAFT}")]:
            for file in stale:
                file.unlink()
            files.sync(self.folder)

    async def _add(self, file: Path, lister: Lister) -> None:
        number, events = numbers_of(file)[0], 0
        blocks, listings = [], dict[str, list[str]]()
        for block in files.blocks(file):
            for stored in map(files.stored_in, block.lines):
                for key in lister(stored):
                    listings.setdefault(key, []).append(stored.id)
            blocks.append((sortable(stored.id), number, block.offset, block.length))
            events += len(block.lines)
            await asyncio.sleep(0)
        with self.db:
            self.db.execute("REPLACE INTO files VALUES (?, ?, ?, ?)", (number, file.name, events, stored.id))
            self.db.execute("DELETE FROM blocks WHERE file = ?", (number,))
            self.db.executemany("INSERT INTO blocks VALUES (?, ?, ?, ?)", blocks)
            rows = ((key, number, " ".join(ids)) for key, ids in listings.items())
            self.db.executemany("REPLACE INTO listings VALUES (?, ?, ?)", rows)

    def scrub(self) -> bool:
        """Leaves no old bytes in the index. False if a reader was in the way."""
        self.db.execute("VACUUM")
        return not self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    # The questions that `Archive.ask` takes. Their arguments and answers can travel as JSON.

    def events(self, ids: list[str]) -> list[Stored]:
        found, lines, last = [], dict[str, str](), ""
        for event_id in sorted(set(ids), key=position):
            if (place := sortable(event_id)) > last:
                query = f"{_BLOCKS} WHERE blocks.last >= ? ORDER BY blocks.last LIMIT 1"
                if not (row := self.db.execute(query, (place,)).fetchone()):
                    break
                last, lines = row[0], {line.split('"', 4)[3]: line for line in self._lines(*row[1:])}
            if event_id in lines:
                found.append(files.stored_in(lines[event_id]))
        return found

    def after(self, event_id: str) -> list[Stored]:
        """The next page of the log."""
        query = f"{_BLOCKS} WHERE blocks.last > ? ORDER BY blocks.last LIMIT 4"
        rows = self.db.execute(query, (sortable(event_id),)).fetchall()
        page = [files.stored_in(line) for row in rows for line in self._lines(*row[1:])]
        start = position(event_id)
        return page[next((at for at, each in enumerate(page) if position(each.id) > start), len(page)) :]

    def before(self, event_id: str) -> list[Stored]:
        """The page of the log that ends just before this event."""
        end, page = position(event_id), list[Stored]()
        for test in ("< ? ORDER BY blocks.last DESC", ">= ? ORDER BY blocks.last"):
            query = f"{_BLOCKS} WHERE blocks.last {test} LIMIT 1"
            for row in self.db.execute(query, (sortable(event_id),)).fetchall():
                page += map(files.stored_in, self._lines(*row[1:]))
        return [each for each in page if position(each.id) < end]

    def listing(self, key: str) -> list[str]:
        rows = self.db.execute("SELECT ids FROM listings WHERE key = ? ORDER BY file", (key,))
        return [event_id for (ids,) in rows for event_id in ids.split()]

    def records(self, key: str, fields: list[str]) -> dict[str, str]:
        query = "SELECT field, value FROM records WHERE key = ? AND field = ?"
        return dict(row for field in fields for row in self.db.execute(query, (key, field)))

    def table(self, key: str) -> dict[str, str]:
        return dict(self.db.execute("SELECT field, value FROM records WHERE key = ?", (key,)))

    def highest(self, key: str, below: int | None, count: int) -> dict[str, int]:
        query = """SELECT field, CAST(value AS INTEGER) FROM records INDEXED BY ranks
            WHERE key = ? AND kind = 'zset' AND CAST(value AS INTEGER) < ? ORDER BY 2 DESC LIMIT ?"""
        return dict(self.db.execute(query, (key, 2**62 if below is None else min(below, 2**62), count)))

    def others(self, key: str, fields: list[str]) -> int:
        """How many records a table has here, beside these."""
        (count,) = self.db.execute("SELECT count(*) FROM records WHERE key = ?", (key,)).fetchone()
        return int(count) - len(self.records(key, fields))

    def _lines(self, name: str, offset: int, length: int) -> list[str]:
        return files.block_at(self.folder / name, offset, length)
