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
        bags = np.zeros((len(rows), _BUCKETS), np.float32)
        bags[np.repeat(np.arange(len(rows)), [len(row) for row in rows]), np.concatenate(rows)] = 1
        rarity = np.log((len(rows) + 1) / (bags.sum(axis=0) + 0.5))
        bags *= rarity
        bags /= np.sqrt(np.einsum("ij,ij->i", bags, bags))[:, None] + 1e-9
        kernel = _kernel(vectors, vectors) + _WORDS_WEIGHT * (bags @ bags.T)
        kernel[np.diag_indices(len(rows))] += _PENALTY
        inverse, sizes = np.linalg.inv(kernel), np.bincount(labels)
        targets = np.diag(sizes.mean() / sizes).astype(np.float32)[labels]
        weights = inverse @ targets
        held_out = targets - weights / inverse.diagonal()[:, None]
        return cls(vectors, rarity, weights, _WORDS_WEIGHT * (bags.T @ weights), held_out)

    def __call__(self, vectors: Matrix, texts: Sequence[str]) -> Matrix:
        votes = _kernel(vectors, self.vectors) @ self.by_vector
        for row, present in zip(votes, map(terms, texts), strict=True):
            rarity = self.rarity[present]
            row += rarity @ self.by_term[present] / (np.linalg.norm(rarity) + 1e-9)
        return votes


def _kernel(these: Matrix, those: Matrix) -> Matrix:
    kernel: Matrix = np.exp(_SHARPNESS * (these @ those.T - 1))
    return kernel
