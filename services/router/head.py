"""A kernel ridge regression that tells apart the departments that have examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from services.router.embedding import Matrix
from services.router.gist import words

Terms = NDArray[np.uint16]

_BUCKETS = 4096
_SLICE = 512
_SHARPNESS = 2.5
_WORDS_WEIGHT = 0.5
"""Shared rare words catch what an encoder misses, such as a company's own names for things."""
_PENALTY = 0.1


def terms(text: str) -> Terms:
    return np.array(sorted({crc32(word.encode()) % _BUCKETS for word in words(text)}), dtype=np.uint16)


@dataclass(frozen=True)
class Head:
    vectors: Matrix
    rarity: Matrix
    by_vector: Matrix
    by_term: Matrix
    held_out: Matrix
    """What each row would score had it not been among them."""

    @classmethod
    def fit(cls, vectors: Matrix, rows: Sequence[Terms], labels: NDArray[np.intp]) -> "Head":
        places, present = np.repeat(np.arange(len(rows)), [len(row) for row in rows]), np.concatenate(rows)
        rarity = np.log((len(rows) + 1) / (np.bincount(present, minlength=_BUCKETS) + 0.5), dtype=np.float32)
        values = rarity[present] / np.sqrt(np.bincount(places, rarity[present] ** 2))[places]
        kernel = _kernel(vectors, vectors)
        # A slice of the words at a time, to keep memory low.
        for start in range(0, _BUCKETS, _SLICE):
            bags, inside = np.zeros((len(rows), _SLICE), np.float32), present // _SLICE == start // _SLICE
            bags[places[inside], present[inside] - start] = values[inside]
            kernel += _WORDS_WEIGHT * (bags @ bags.T)
        kernel[np.diag_indices(len(rows))] += _PENALTY
        inverse, sizes = np.linalg.inv(kernel), np.bincount(labels)
        targets = np.diag(sizes.mean() / sizes).astype(np.float32)[labels]
        weights = inverse @ targets
        by_term = np.zeros((_BUCKETS, len(sizes)), np.float32)
        np.add.at(by_term, present, _WORDS_WEIGHT * values[:, None] * weights[places])
        return cls(vectors, rarity, weights, by_term, targets - weights / inverse.diagonal()[:, None])

    def __call__(self, vectors: Matrix, texts: Sequence[str]) -> Matrix:
        votes = _kernel(vectors, self.vectors) @ self.by_vector
        for row, present in zip(votes, map(terms, texts), strict=True):
            rarity = self.rarity[present]
            row += rarity @ self.by_term[present] / (np.linalg.norm(rarity) + 1e-9)
        return votes


def _kernel(these: Matrix, those: Matrix) -> Matrix:
    kernel: Matrix = np.exp(_SHARPNESS * (these @ those.T - 1))
    return kernel
