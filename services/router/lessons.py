"""Which examples count: one for each wording, few on one person's own word, and the newest of the rest."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import simsimd
from numpy.typing import NDArray

from schemas.charter import Charter
from schemas.routing import EXAMPLES, OWN_WORD_EXAMPLES
from services.desk.routing import current_name
from services.router.embedding import Matrix
from services.router.gist import words
from services.router.head import Terms, terms
from services.views.examples import Example

Coarse = NDArray[np.int8]


@dataclass(frozen=True, slots=True)
class Lesson:
    """An example as the router holds it, with no text."""

    id: str
    department: str
    at: int
    own_word_of: str | None
    """The requester, if nobody else has confirmed it."""
    wording: str
    vector: bytes
    terms: Terms

    @classmethod
    def of(cls, key: str, example: Example, text: str, vector: Matrix) -> "Lesson":
        own_word_of = example.by if example.by == example.requester else None
        coarse = coarsened(vector).tobytes()
        return cls(key, example.department, example.at, own_word_of, wording(text), coarse, terms(text))


@dataclass(frozen=True)
class Sample:
    vectors: Matrix
    terms: list[Terms]


@dataclass(frozen=True)
class Shelf:
    """A department's examples, newest first."""

    coarse: Coarse
    terms: list[Terms]

    def newest(self, count: int) -> Sample:
        vectors = self.coarse[:count].astype(np.float32)
        return Sample(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), self.terms[:count])


def coarsened(vectors: Matrix) -> Coarse:
    """A byte a number, since comparing with many examples takes as long as reading them from memory."""
    scaled: Matrix = vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True))
    return np.rint(scaled).astype(np.int8)


def cosines(rows: Coarse, columns: Coarse) -> Matrix:
    distances: Matrix = np.asarray(simsimd.cdist(rows, columns, "cosine", out_dtype="float32"))
    return 1 - distances


def wording(text: str) -> str:
    """The same for texts that differ only in case, punctuation, numbers or the order of their words."""
    return hashlib.sha256(" ".join(sorted(set(words(text)))).encode()).hexdigest()[:16]


class Lessons:
    """What counts depends only on which lessons are here, never on the order in which they came."""

    def __init__(self) -> None:
        self.by_id: dict[str, Lesson] = {}
        self._by_wording: dict[str, list[Lesson]] = {}
        self._prevailing: dict[str, dict[str, Lesson]] = defaultdict(dict)

    def put(self, key: str, lesson: Lesson | None) -> set[str]:
        """`None` removes. Returns the departments whose examples may have changed."""
        touched = set()
        if old := self.by_id.pop(key, None):
            touched |= self._settle(old.wording, [e for e in self._by_wording[old.wording] if e is not old])
        if lesson:
            self.by_id[key] = lesson
            touched |= self._settle(lesson.wording, [*self._by_wording.get(lesson.wording, ()), lesson])
        return touched

    def shelves(self, charter: Charter, departments: Iterable[str] | None = None) -> dict[str, Shelf | None]:
        names = {current_name(charter, each) for each in departments or charter.departments}
        return {name: _shelf(self._counted(charter, name)) for name in names if name}

    def surplus(self, charter: Charter) -> list[Lesson]:
        """Those of a department that has left the charter stay, in case it comes back."""
        counted = {each.id for name in charter.departments for each in self._counted(charter, name)}
        spare = (each for key, each in self.by_id.items() if key not in counted)
        return [each for each in spare if current_name(charter, each.department)]

    def _settle(self, said: str, rivals: list[Lesson]) -> set[str]:
        touched = {each.department for each in (*self._by_wording.pop(said, ()), *rivals)}
        for department in touched:
            self._prevailing[department].pop(said, None)
        if rivals:
            self._by_wording[said] = rivals
            best = max(rivals, key=lambda each: (each.own_word_of is None, each.at, each.id))
            self._prevailing[best.department][said] = best
        return touched

    def _counted(self, charter: Charter, department: str) -> list[Lesson]:
        names = [name for name in self._prevailing if current_name(charter, name) == department]
        lessons = [each for name in names for each in self._prevailing[name].values()]
        counted, own_words = [], Counter[str]()
        for each in sorted(lessons, key=lambda each: (each.at, each.wording), reverse=True):
            if each.own_word_of:
                own_words[each.own_word_of] += 1
            if not each.own_word_of or own_words[each.own_word_of] <= OWN_WORD_EXAMPLES:
                counted.append(each)
        return counted[:EXAMPLES]


def _shelf(lessons: list[Lesson]) -> Shelf | None:
    if not lessons:
        return None
    coarse = np.frombuffer(b"".join(each.vector for each in lessons), np.int8)
    return Shelf(coarse.reshape(len(lessons), -1), [each.terms for each in lessons])
