"""Passages, found by their words (SQLite's FTS5) and by their meaning. Any thread may call."""

import re
import sqlite3
import threading
from collections import Counter
from collections.abc import Collection
from itertools import islice

import numpy as np

from services.tools.kits.knowledge.pages import Page, passages
from services.tools.kits.knowledge.vectors import Vector, Vectors

_CANDIDATES = 30
_FUSION = 10
"""The constant of reciprocal rank fusion."""
_LEAST_SIMILARITY = 0.2
_COMMON = 2000
"""A word in this many passages says little, and costs the most to rank."""
_QUERY_WORDS = 24


class Index:
    def __init__(self, vectors: Vectors) -> None:
        self.pages: dict[str, Page] = {}
        self._vectors, self._lock, self._encoding = vectors, threading.Lock(), threading.Lock()
        self._words = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._words.execute(
            "CREATE VIRTUAL TABLE words USING fts5(title, text, project UNINDEXED,"
            " tokenize='porter unicode61 remove_diacritics 2')"
        )
        # A passage has the same number in `words`, `_owners` and `_matrix`.
        self._owners: list[Page | None] = []
        self._matrix = np.zeros((0, 0), np.float32)
        self._rows: dict[str, list[int]] = {}
        self._free: list[int] = []
        self._pending: dict[int, Page] = {}

    @property
    def pending(self) -> int:
        """How many passages can so far be found only by their words."""
        return len(self._pending)

    def put(self, page: Page) -> None:
        with self._lock:
            self._remove(page.name)
            self.pages[page.name], self._rows[page.name] = page, []
            for text in passages(page.text):
                if not self._free:
                    self._free.append(len(self._owners))
                    self._owners.append(None)
                row = self._free.pop()
                self._owners[row] = self._pending[row] = page
                self._rows[page.name].append(row)
                self._words.execute(
                    "INSERT INTO words(rowid, title, text, project) VALUES (?, ?, ?, ?)",
                    (row, page.title, text, page.project),
                )

    def remove(self, name: str) -> None:
        with self._lock:
            self._remove(name)

    def encode(self, most: int) -> None:
        with self._encoding:
            with self._lock:
                batch = [(row, page, self._text(row)) for row, page in islice(self._pending.items(), most)]
            vectors = self._vectors.of_passages([f"{page.title}\n{text}" for _, page, text in batch])
            with self._lock:
                for (row, page, _), vector in zip(batch, vectors, strict=True):
                    # The page may have changed meanwhile.
                    if self._pending.get(row) is page:
                        self._store(row, vector)
                        del self._pending[row]

    def search(self, query: str, projects: Collection[str], most: int) -> list[tuple[Page, str]]:
        """Files, and the articles of these projects."""
        visible = ("", *projects)
        meaning = self._vectors.of_query(query) if self._matrix.size else None
        with self._lock:
            scores: Counter[int] = Counter()
            for rows in (self._by_words(query, visible), self._by_meaning(meaning, visible)):
                scores.update({row: 10_000 // (_FUSION + place) for place, row in enumerate(rows)})
            return [
                (page, self._text(row)) for row, _ in scores.most_common(most) if (page := self._owners[row])
            ]

    def _by_words(self, query: str, visible: tuple[str, ...]) -> list[int]:
        words = [f'"{word}"' for word in dict.fromkeys(re.findall(r"\w+", query.lower()))][:_QUERY_WORDS]
        if not words:
            return []
        beyond = "SELECT 1 FROM words WHERE words MATCH ? LIMIT 1 OFFSET ?"
        rare = [word for word in words if not self._words.execute(beyond, (word, _COMMON)).fetchone()]
        found = self._words.execute(
            f"SELECT rowid FROM words WHERE words MATCH ? AND project IN ({','.join('?' * len(visible))})"
            " ORDER BY bm25(words, 3.0) LIMIT ?",
            (" OR ".join(rare) or " AND ".join(words), *visible, _CANDIDATES),
        )
        return [row for (row,) in found]

    def _by_meaning(self, meaning: Vector | None, visible: tuple[str, ...]) -> list[int]:
        if meaning is None:
            return []
        similarity = self._matrix[: len(self._owners)] @ meaning
        close = np.flatnonzero(similarity >= _LEAST_SIMILARITY)
        rows = map(int, close[np.argsort(-similarity[close])])
        return [
            *islice((row for row in rows if (p := self._owners[row]) and p.project in visible), _CANDIDATES)
        ]

    def _text(self, row: int) -> str:
        return str(self._words.execute("SELECT text FROM words WHERE rowid = ?", (row,)).fetchone()[0])

    def _store(self, row: int, vector: Vector) -> None:
        if row >= len(self._matrix):
            grown = np.zeros((len(self._owners) * 5 // 4 + 1, len(vector)), np.float32)
            grown[: len(self._matrix), : self._matrix.shape[1]] = self._matrix
            self._matrix = grown
        self._matrix[row] = vector

    def _remove(self, name: str) -> None:
        self.pages.pop(name, None)
        for row in self._rows.pop(name, ()):
            self._words.execute("DELETE FROM words WHERE rowid = ?", (row,))
            self._pending.pop(row, None)
            self._matrix[row : row + 1] = 0
            self._owners[row] = None
            self._free.append(row)
