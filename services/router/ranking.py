"""Who owns a request, and whether that is certain enough to act on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from schemas.charter import Charter
from schemas.events.messages import Candidate
from services.router.embedding import Embedder, Matrix
from services.router.gist import clauses, gist, words
from services.router.lessons import Lessons
from services.router.scoring import Claims, Scorer, margins

Doubt = Literal["no_words", "too_long", "language", "disowned", "two_owners", "far", "close"]

CHOICES = 3
LONGEST_CHARS = 4000
"""The encoder reads only the start of a longer request, which need not say what it is about."""

_NEAR = 0.36
_RIVAL = 0.2
_DISOWNED_WITHIN = 0.02
_PLAIN_MATCH = 0.8
_EXAMPLES_DECIDE = 0.05


@dataclass(frozen=True)
class Ranking:
    candidates: tuple[Candidate, ...]
    """The likeliest departments, best first."""
    doubt: Doubt | None
    disowned: dict[str, str]
    """The departments that say it is not theirs, each with its phrase."""
    by_examples: bool
    """Past requests weighed more than the first candidate's phrases."""

    @property
    def margin(self) -> float | None:
        best, *others = self.candidates
        return round(best.score - others[0].score, 4) if others else None

    @property
    def owner(self) -> str | None:
        """Only when the router is sure."""
        return None if self.doubt else self.candidates[0].department


@dataclass(frozen=True)
class Ranker:
    embedder: Embedder
    scorer: Scorer

    @classmethod
    def of(cls, charter: Charter, embedder: Embedder, lessons: Lessons | None = None) -> "Ranker":
        scorer = Scorer(Claims.of(charter, embedder.encode), lessons.shelves(charter) if lessons else {})
        return cls(embedder, replace(scorer, fit=scorer.fitted()))

    @property
    def charter(self) -> Charter:
        return self.scorer.claims.charter

    def __call__(self, *messages: str) -> Ranking:
        text, names = "\n".join(map(gist, messages)).strip(), self._names
        vectors = self.embedder.encode([text or "?"])
        scores = self.scorer(vectors, [text])[0]
        places = np.argsort(-scores, kind="stable")[:CHOICES].tolist()
        likeness = self.scorer.claims.owns @ vectors[0]
        disowned = {names[place]: phrase for place, phrase in self._refusals(vectors, likeness)}
        return Ranking(
            tuple(self._candidate(likeness, place, float(scores[place])) for place in places),
            self._doubt(text, scores[places], is_disowned=names[places[0]] in disowned),
            disowned,
            bool(scores[places[0]] - self.scorer.by_phrases(vectors)[0, places[0]] > _EXAMPLES_DECIDE),
        )

    def _doubt(self, text: str, best: Matrix, *, is_disowned: bool) -> Doubt | None:
        if len(best) == 1:
            return "disowned" if is_disowned else None
        if not words(text):
            return "no_words"
        if len(text) > LONGEST_CHARS:
            return "too_long"
        if not self.embedder.covers(text, self._familiar):
            return "language"
        if is_disowned:
            return "disowned"
        if best[0] < _NEAR:
            return "far"
        if best[1] >= _RIVAL and self._has_two_owners(text):
            return "two_owners"
        return "close" if best[0] - best[1] < self.scorer.fit.sure_margin else None

    def _has_two_owners(self, text: str) -> bool:
        if len(parts := clauses(text)) < 2:
            return False
        scores = self.scorer(self.embedder.encode(parts), parts)
        is_claimed = (scores.max(axis=1) >= _NEAR) & (margins(scores) >= self.scorer.fit.sure_margin)
        return len(set(scores.argmax(axis=1)[is_claimed])) > 1

    def _refusals(self, vectors: Matrix, likeness: Matrix) -> Iterator[tuple[int, str]]:
        """Examples have no say here: the charter's refusal stands until the charter changes."""
        claims = self.scorer.claims
        against = claims.disowns @ vectors[0]
        for row in np.flatnonzero(against >= _NEAR):
            place, phrase = claims.refusals[row]
            if against[row] >= min(likeness[claims.rows_of(place)].max() - _DISOWNED_WITHIN, _PLAIN_MATCH):
                yield place, phrase

    def _candidate(self, likeness: Matrix, place: int, score: float) -> Candidate:
        """The phrase is always the charter's, so no example's words can reach another person."""
        name = self._names[place]
        closest = self.charter.departments[name].owns[
            int(likeness[self.scorer.claims.rows_of(place)].argmax())
        ]
        return Candidate(department=name, score=round(score, 4), phrase=closest)

    @cached_property
    def _names(self) -> list[str]:
        return list(self.charter.departments)

    @cached_property
    def _familiar(self) -> set[str]:
        """A company's jargon is no foreign language."""
        owned = [" ".join(each.owns) for each in self.charter.departments.values()]
        return {word for text in owned if self.embedder.covers(text, ()) for word in words(text)}
