"""Measures the very code that routes, on labelled requests."""

import time
from collections.abc import Iterable, Sequence
from statistics import median

from services.router.embedding import Embedder
from services.router.labelled import Labelled, read_labelled
from services.router.learning import teachable
from services.router.lessons import Lesson, Lessons
from services.router.ranking import Ranker
from services.views.examples import Example, id_of

__all__ = ["evaluate", "lessons_of", "read_labelled"]


def lessons_of(examples: Iterable[Labelled], embedder: Embedder) -> Lessons:
    """As a fleet would hold them, had it been taught them."""
    lessons = Lessons()
    for each in examples:
        if each.department and (text := teachable(each.text)):
            example, key = Example(department=each.department, how="taught", by="", at=0), id_of(text)
            lessons.put(key, Lesson.of(key, example, text, embedder.encode([text])))
    return lessons


def evaluate(rank: Ranker, requests: Iterable[Labelled]) -> dict[str, float | None]:
    """The first four figures are shares of the requests that have an owner."""
    right, routed, offered, refused, seconds = [], [], [], [], []
    for request in requests:
        started = time.perf_counter()
        ranking = rank(request.text)
        seconds.append(time.perf_counter() - started)
        if request.department is None:
            refused.append(ranking.owner is None)
            continue
        names = [candidate.department for candidate in ranking.candidates]
        right.append(names[0] == request.department)
        offered.append(request.department in names)
        routed.append(ranking.owner is not None)
    return {
        "accuracy": share(right),
        "precision": share(
            [is_right for is_right, is_routed in zip(right, routed, strict=True) if is_routed]
        ),
        "coverage": share(routed),
        "top_3": share(offered),
        "out_of_scope_refused": share(refused),
        "p50_ms": round(median(seconds) * 1000, 3),
        "requests": len(seconds),
    }


def share(facts: Sequence[bool]) -> float | None:
    return round(sum(facts) / len(facts), 4) if facts else None
