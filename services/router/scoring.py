"""Scores each department against a request. docs/routing.md gives the method and its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import NDArray

from schemas.charter import Charter
from services.router.embedding import Encode, Matrix
from services.router.head import Head, terms
from services.router.lessons import Coarse, Sample, Shelf, coarsened, cosines

SURE_MARGIN = 0.08
"""The least lead at which the router is sure. Its history can only raise it."""

_SOFTNESS = 0.05
_VAGUENESS = 0.75
"""A phrase that resembles the whole charter resembles any request, so its likeness counts for less."""
_EXAMPLE_HANDICAP = 0.2
"""Whole requests resemble one another more than they resemble a charter's phrases."""
_FAIR_SHARE = (10, 50)
_HEAD_WEIGHT = 0.5
_HEAD_FROM = 3
_HEAD_HALF_TRUSTED_AT = 5
_HEAD_ROWS = 700
_HEAD_PHRASES = 20
_ERRORS = 0.03
_ITSELF = 0.999


@dataclass(frozen=True)
class Claims:
    """A charter's phrases as vectors, in the charter's order."""

    charter: Charter
    owns: Matrix
    starts: NDArray[np.intp]
    """Where each department's phrases start in `owns`, and then where the last one's end."""
    handicaps: Matrix
    refusals: list[tuple[int, str]]
    """The department's place and the phrase, for each row of `disowns`."""
    disowns: Matrix

    @classmethod
    def of(cls, charter: Charter, encode: Encode) -> "Claims":
        departments = charter.departments.values()
        owned = [phrase for each in departments for phrase in each.owns]
        refusals = [(place, phrase) for place, each in enumerate(departments) for phrase in each.does_not_own]
        owns, disowns = np.split(encode([*owned, *(phrase for _, phrase in refusals)]), [len(owned)])
        starts, centre = np.cumsum([0, *(len(each.owns) for each in departments)]), owns.mean(axis=0)
        return cls(charter, owns, starts, _VAGUENESS * (owns - centre) @ centre, refusals, disowns)

    def rows_of(self, place: int) -> slice:
        return slice(self.starts[place], self.starts[place + 1])

    def pull(self, vectors: Matrix) -> Matrix:
        """Each department's term of the soft maximum, from its phrases."""
        pulls = np.exp((vectors @ self.owns.T - self.handicaps) / _SOFTNESS)
        return np.add.reduceat(pulls, self.starts[:-1], axis=1)


@dataclass(frozen=True)
class Fit:
    """What takes all the examples to work out."""

    sure_margin: float = SURE_MARGIN
    head: Head | None = None
    places: tuple[int, ...] = ()
    """The departments that the head knows."""
    weight: float = 0


@dataclass(frozen=True)
class _Stock:
    """All the examples in one matrix; then the place, first row and weight of each department with any."""

    coarse: Coarse
    places: NDArray[np.intp]
    starts: NDArray[np.intp]
    weights: NDArray[np.float64]


@dataclass(frozen=True)
class Scorer:
    claims: Claims
    shelves: Mapping[str, Shelf | None]
    fit: Fit = Fit()

    def __call__(self, vectors: Matrix, texts: Sequence[str]) -> Matrix:
        """A row for each text, and a column for each department."""
        scores, head = self._nearness(vectors), self.fit.head
        return _with_votes(scores, head(vectors, texts), self.fit) if head else scores

    def by_phrases(self, vectors: Matrix) -> Matrix:
        return _soft_maximum(self.claims.pull(vectors))

    @cached_property
    def counts(self) -> list[int]:
        return [len(shelf.terms) if shelf else 0 for shelf in self._in_order]

    def fitted(self) -> Fit:
        """Each example is routed as if it had not been learned, to see from what lead the router is right."""
        taught = [place for place, count in enumerate(self.counts) if count >= _HEAD_FROM]
        if not taught:
            return Fit()
        typical = median(self.counts[place] for place in taught)
        most = max(_HEAD_FROM, min(_HEAD_ROWS // len(taught), int(2 * typical)))
        samples = [shelf.newest(most) for place in taught if (shelf := self._in_order[place])]
        owners = np.repeat(taught, [len(each.terms) for each in samples])
        scores = np.vstack([self._nearness(each.vectors, held_out=True) for each in samples])
        fit = Fit()
        if len(taught) > 1:
            head = self._head(taught, samples)
            weight = _HEAD_WEIGHT * typical / (typical + _HEAD_HALF_TRUSTED_AT)
            fit = Fit(head=head, places=tuple(taught), weight=weight)
            scores = _with_votes(scores, head.held_out[: len(owners)], fit)
        return replace(fit, sure_margin=_sure_margin(scores, owners))

    @cached_property
    def _in_order(self) -> list[Shelf | None]:
        return [self.shelves.get(name) for name in self.claims.charter.departments]

    @cached_property
    def _stock(self) -> _Stock | None:
        if not (places := np.flatnonzero(self.counts)).size:
            return None
        counts = np.array(self.counts)[places]
        # Examples beyond a fair share add detail, and no weight: no department may swamp the rest.
        shares = np.maximum(1, counts / np.clip(median(self.counts), *_FAIR_SHARE))
        coarse = np.vstack([shelf.coarse for shelf in self._in_order if shelf])
        return _Stock(
            coarse, places, np.cumsum(counts) - counts, np.exp(-_EXAMPLE_HANDICAP / _SOFTNESS) / shares
        )

    def _nearness(self, vectors: Matrix, *, held_out: bool = False) -> Matrix:
        pulls = self.claims.pull(vectors)
        if stock := self._stock:
            likeness = cosines(coarsened(vectors), stock.coarse)
            if held_out:
                likeness[likeness > _ITSELF] = -np.inf
            pulls[:, stock.places] += stock.weights * np.add.reduceat(
                np.exp(likeness / _SOFTNESS), stock.starts, axis=1
            )
        return _soft_maximum(pulls)

    def _head(self, taught: list[int], samples: list[Sample]) -> Head:
        phrases = [each.owns[:_HEAD_PHRASES] for each in self.claims.charter.departments.values()]
        parts = samples + [
            Sample(
                self.claims.owns[self.claims.rows_of(place)][:_HEAD_PHRASES], list(map(terms, phrases[place]))
            )
            for place in taught
        ]
        labels = np.repeat(np.tile(np.arange(len(taught)), 2), [len(part.terms) for part in parts])
        rows = [row for part in parts for row in part.terms]
        return Head.fit(np.vstack([part.vectors for part in parts]), rows, labels)


def margins(scores: Matrix) -> Matrix:
    ordered = np.sort(scores, axis=1)
    return ordered[:, -1] - ordered[:, -2:][:, 0]


def _soft_maximum(pulls: Matrix) -> Matrix:
    return np.multiply(_SOFTNESS, np.log(pulls), dtype=np.float32)


def _with_votes(scores: Matrix, votes: Matrix, fit: Fit) -> Matrix:
    """The head reorders the departments that it knows, and never lifts them above one with no examples."""
    places, result = list(fit.places), scores.copy()
    voted = scores[:, places] + fit.weight * votes
    result[:, places] = voted + (scores[:, places].max(axis=1) - voted.max(axis=1))[:, None]
    return result


def _sure_margin(scores: Matrix, owners: NDArray[np.intp]) -> float:
    """The least that keeps errors to their share. One more is forgiven, as a short history proves little."""
    leads = margins(scores)
    order = np.argsort(-leads, kind="stable")[: np.count_nonzero(leads >= SURE_MARGIN)]
    errors = np.cumsum(scores.argmax(axis=1)[order] != owners[order])
    routed = np.count_nonzero(np.cumsum((errors <= 1 + _ERRORS * np.arange(1, len(order) + 1))[::-1]))
    return SURE_MARGIN if routed == len(order) else round(float(leads[order[routed]]) + 1e-4, 4)
