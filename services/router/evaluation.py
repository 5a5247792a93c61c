"""Measures the very code that routes, on labelled requests."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from pydantic_core import from_json

from schemas.charter import Charter
from schemas.errors import FleetError
from services.router.ranking import Ranker

_FORM = 'Write one request a line, as {"text": "…", "department": "…"}.'


@dataclass(frozen=True)
class Labelled:
    text: str
    department: str | None
    """None: nobody owns it."""


def read_labelled(file: Path, charter: Charter) -> list[Labelled]:
    """JSON Lines of `{"text": …, "department": …}`."""
    try:
        lines = file.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise FleetError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise FleetError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    labelled = []
    for number, line in enumerate(lines, 1):
        try:
            labelled += [_labelled(line, charter)] if line.strip() else []
        except FleetError as error:
            raise FleetError(f"{file}:{number}: {error}") from None
    if not labelled:
        raise FleetError(f"{file} holds no requests.")
    return labelled


def _labelled(line: str, charter: Charter) -> Labelled:
    try:
        row = {key.lower(): value for key, value in from_json(line).items()}
    except (ValueError, AttributeError):
        raise FleetError(f"This line is not one whole JSON object. {_FORM}") from None
    match row:
        case {"text": str(text), "department": str() | None as name} if text.strip():
            return Labelled(text, charter.department(name) if name else None)
        case {"text": str(text)} if text.strip():
            raise FleetError(f"'department' must be a name, or null if nobody owns it. {_FORM}")
        case _:
            raise FleetError(f"'text' is missing or empty. {_FORM}")


def by_department(examples: Iterable[Labelled]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for example in examples:
        if example.department:
            grouped.setdefault(example.department, []).append(example.text)
    return grouped


def evaluate(rank: Ranker, requests: Iterable[Labelled]) -> dict[str, float | None]:
    """The first four figures are shares of the requests that have an owner."""
    right, routed_right, offered, refused, seconds = [], [], [], [], []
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
        if ranking.owner:
            routed_right.append(right[-1])
    return {
        "accuracy": _share(sum(right), len(right)),
        "precision": _share(sum(routed_right), len(routed_right)),
        "coverage": _share(len(routed_right), len(right)),
        "top_3": _share(sum(offered), len(offered)),
        "out_of_scope_refused": _share(sum(refused), len(refused)),
        "p50_ms": round(median(seconds) * 1000, 3),
        "requests": len(seconds),
    }


def _share(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
