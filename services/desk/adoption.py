"""How much real people use each department."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import date, timedelta
from functools import reduce
from operator import or_

from bus.core import Bus
from schemas.charter import OPERATOR
from schemas.errors import FleetError
from services.desk import lookup
from services.desk.caller import Caller
from services.desk.crowds import crowds_of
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
    people: int
    """A bit for each."""
    counts: Counter[str]


_UNUSED = _Use(0, Counter())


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
    writer.writerows([_as_text(cell) for cell in vars(row).values()] for row in rows)
    return file.getvalue()


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts as a formula does, or read `1e5` or `3-4` as a value."""
    return f"'{cell}" if isinstance(cell, str) and not cell[:1].isalpha() else cell


async def _load(
    caller: Caller, query: AdoptionQuery, starts: Sequence[date], names: Sequence[str]
) -> dict[tuple[date, str], _Use]:
    bus, charter = caller.bus, caller.charter
    left_out = set() if query.admins else {OPERATOR, *filter(charter.is_admin, charter.people)}
    everyones = await _counts(bus, query.by, starts, [""])
    theirs = await _counts(bus, query.by, starts, left_out)
    cells = [(start, name) for start in starts for name in names]
    crowds = crowds_of(bus)
    used = [cell for cell in cells if cell in everyones]
    found = await crowds.read(
        bus, {people(query.by, *cell).name: everyones[cell]["requests"] for cell in used}
    )
    use, counted = dict.fromkeys(cells, _UNUSED), ~crowds.bits(left_out)
    for cell, crowd in zip(used, found, strict=True):
        everyones[cell].subtract(theirs.get(cell, ()))
        use[cell] = _Use(crowd & counted, everyones[cell])
    return use


async def _counts(
    bus: Bus, period: Period, starts: Sequence[date], persons: Collection[str]
) -> dict[tuple[date, str], Counter[str]]:
    """These people's counts together, for each period and department that has any."""
    days = [(start, start + timedelta(later)) for start in starts for later in range(SPANS[period][1])]
    shares = [(start, counts(day, person)) for start, day in days for person in persons]
    found = defaultdict[tuple[date, str], Counter[str]](Counter)
    for (start, _), tally in zip(shares, await lookup.counts(bus, (each for _, each in shares)), strict=True):
        for field, amount in tally.items():
            name, measure = field.split("|")
            found[start, name][measure] += amount
    return found


def _joined(uses: Iterable[_Use]) -> _Use:
    everyone, totals = 0, Counter[str]()
    for use in uses:
        everyone |= use.people
        totals.update(use.counts)
    return _Use(everyone, totals)


def _returning(uses: Sequence[_Use]) -> list[int]:
    seen, returning = 0, []
    for use in uses:
        returning.append(use.people & seen)
        seen |= use.people
    return returning


def _series(starts: Sequence[date], name: str | None, uses: Sequence[_Use]) -> list[Row]:
    return [
        _row(start, name, use, back) for start, use, back in zip(starts, uses, _returning(uses), strict=True)
    ]


def _whole(start: date, name: str | None, uses: Sequence[_Use]) -> Row:
    return _row(start, name, _joined(uses), reduce(or_, _returning(uses)))


def _row(start: date, name: str | None, use: _Use, returning: int) -> Row:
    def ratio(part: str, whole: str, unit: int = 1) -> float | None:
        return round(use.counts[part] / use.counts[whole] / unit, 3) if use.counts.get(whole) else None

    # One request can lead to several handoffs.
    handed_off = ratio("handed_off", "requests")
    return Row(
        start=start,
        department=name,
        people=use.people.bit_count(),
        returning=returning.bit_count(),
        requests=use.counts["requests"],
        handed_off=handed_off and min(handed_off, 1.0),
        misrouted=ratio("misrouted", "received"),
        seconds_to_approve=ratio("approve_ms", "approved", 1000),
        seconds_to_resolve=ratio("resolve_ms", "resolved", 1000),
    )
