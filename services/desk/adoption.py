"""How much real people use each department."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import date, timedelta

from schemas.charter import OPERATOR
from schemas.errors import FleetError
from services.desk.caller import Caller
from services.desk.requests import Id, Request
from services.views.adoption import Period, counts, day_at, people, start_of

SPANS: dict[Period, tuple[int, int]] = {"day": (14, 1), "week": (8, 7)}
"""How many periods a report has, and the days in each."""


class AdoptionQuery(Request, frozen=True):
    by: Period = "day"
    department: Id = ""
    admins: bool = True


@dataclass(frozen=True)
class Row:
    start: date
    department: str | None
    """None for all of the report's departments together."""
    people: int
    returning: int
    requests: int
    handed_off: float | None
    misrouted: float | None
    seconds_to_approve: float | None
    seconds_to_resolve: float | None


@dataclass(frozen=True)
class Report:
    by: Period
    total: Row
    periods: list[Row]
    departments: list[Row]
    rows: list[Row]
    """Each department in each period."""


@dataclass(frozen=True)
class _Use:
    people: set[str]
    counts: Counter[str]


def measured(caller: Caller) -> list[str]:
    """The departments, and agents without one, whose figures the caller may see."""
    names = dict.fromkeys([*caller.charter.departments, *caller.charter.agents])
    return [name for name in names if caller.admin or name in caller.departments]


async def report(caller: Caller, query: AdoptionQuery) -> Report:
    names = measured(caller)
    if query.department:
        if (name := caller.charter.addressee(query.department)) not in names:
            raise FleetError("Only its members and admins see a department's figures.", "forbidden")
        names = [name]
    length, days = SPANS[query.by]
    last = start_of(query.by, day_at(await caller.bus.now()))
    starts = [last - timedelta(days * back) for back in reversed(range(length))]
    use = await _load(caller, query, starts, names)
    each = {name: [use[start, name] for start in starts] for name in names}
    together = [_joined(use[start, name] for name in names) for start in starts]
    return Report(
        by=query.by,
        total=_whole(starts[0], None, together),
        periods=_series(starts, None, together),
        departments=[_whole(starts[0], name, each[name]) for name in names],
        rows=[row for name in names for row in _series(starts, name, each[name])],
    )


def as_csv(rows: Iterable[Row]) -> str:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(field.name for field in fields(Row))
    writer.writerows([_as_text(cell) for cell in asdict(row).values()] for row in rows)
    return file.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts as a formula does, or read `1e5` or `3-4` as a value."""
    return f"'{cell}" if isinstance(cell, str) and not cell[:1].isalpha() else cell


async def _load(
    caller: Caller, query: AdoptionQuery, starts: Sequence[date], names: Sequence[str]
) -> dict[tuple[date, str], _Use]:
    bus, charter = caller.bus, caller.charter
    left_out = set() if query.admins else {OPERATOR, *filter(charter.is_admin, charter.people)}
    cells = [(start, name) for start in starts for name in names]
    days = [start + timedelta(later) for start in starts for later in range(SPANS[query.by][1])]
    shares = [(day, person) for day in days for person in ("", *left_out)]
    pipeline = bus.redis.pipeline(transaction=False)
    for start, name in cells:
        pipeline.hkeys(bus.keys.view(people(query.by, start, name).name))
    for day, person in shares:
        pipeline.hgetall(bus.keys.view(counts(day, person).name))
    replies = iter(await pipeline.execute())
    use = {cell: _Use(set(next(replies)) - left_out, Counter()) for cell in cells}
    for (day, person), tally in zip(shares, replies, strict=True):
        start = start_of(query.by, day)
        for field, amount in tally.items():
            name, _, measure = field.partition("|")
            if found := use.get((start, name)):
                found.counts[measure] += -int(amount) if person else int(amount)
    return use


def _joined(uses: Iterable[_Use]) -> _Use:
    joined = _Use(set(), Counter())
    for use in uses:
        joined.people.update(use.people)
        joined.counts.update(use.counts)
    return joined


def _returning(uses: Sequence[_Use]) -> list[set[str]]:
    seen: set[str] = set()
    returning = []
    for use in uses:
        returning.append(use.people & seen)
        seen |= use.people
    return returning


def _series(starts: Sequence[date], name: str | None, uses: Sequence[_Use]) -> list[Row]:
    return [
        _row(start, name, use, back) for start, use, back in zip(starts, uses, _returning(uses), strict=True)
    ]


def _whole(start: date, name: str | None, uses: Sequence[_Use]) -> Row:
    return _row(start, name, _joined(uses), set().union(*_returning(uses)))


def _row(start: date, name: str | None, use: _Use, returning: set[str]) -> Row:
    def ratio(part: str, whole: str, unit: int = 1) -> float | None:
        return round(use.counts[part] / use.counts[whole] / unit, 3) if use.counts[whole] else None

    # One request can lead to several handoffs.
    handed_off = ratio("handed_off", "requests")
    return Row(
        start=start,
        department=name,
        people=len(use.people),
        returning=len(returning),
        requests=use.counts["requests"],
        handed_off=handed_off and min(handed_off, 1.0),
        misrouted=ratio("misrouted", "received"),
        seconds_to_approve=ratio("approve_ms", "approved", 1000),
        seconds_to_resolve=ratio("resolve_ms", "resolved", 1000),
    )
