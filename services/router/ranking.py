"""Scores each department against a request. docs/routing.md gives the method and its figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from schemas.charter import Charter
from schemas.events.messages import Candidate
from services.encoding.encoder import Vector

SOFTNESS = 0.05
EXAMPLE_HANDICAP = 0.25
"""Whole requests resemble one another more than they resemble a charter's phrases."""
SURE_MARGIN = 0.10
CHOICES = 3


@dataclass(frozen=True)
class Ranking:
    candidates: tuple[Candidate, ...]
    """The likeliest departments, best first."""

    @property
    def margin(self) -> float | None:
        best, *others = self.candidates
        return round(best.score - others[0].score, 4) if others else None

    @property
    def owner(self) -> str | None:
        """Only when the router is sure."""
        return self.candidates[0].department if self.margin is None or self.margin >= SURE_MARGIN else None


class Ranker:
    def __init__(
        self,
        charter: Charter,
        encode: Callable[[str], Vector],
        examples: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._encode = encode
        self._departments = [(name, department.owns) for name, department in charter.departments.items()]
        texts: list[str] = []
        handicaps: list[float] = []
        starts = []
        for name, phrases in self._departments:
            own_examples = (examples or {}).get(name, ())
            starts.append(len(texts))
            texts += [*phrases, *own_examples]
            handicaps += [0.0] * len(phrases) + [EXAMPLE_HANDICAP] * len(own_examples)
        self._vectors = np.stack([encode(text) for text in texts])
        self._handicaps, self._starts = np.array(handicaps), np.array(starts)

    def __call__(self, text: str) -> Ranking:
        likeness = self._vectors @ self._encode(text) - self._handicaps
        scores = SOFTNESS * np.log(np.add.reduceat(np.exp(likeness / SOFTNESS), self._starts))
        candidates = []
        for place in np.argsort(-scores, kind="stable")[:CHOICES]:
            (name, phrases), start = self._departments[place], self._starts[place]
            closest = phrases[int(likeness[start : start + len(phrases)].argmax())]
            candidates.append(
                Candidate(department=name, score=round(float(scores[place]), 4), phrase=closest)
            )
        return Ranking(tuple(candidates))
