"""What the router has learned, how well it does, and what the charter leaves to nobody."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from bus.core import Bus
from bus.views import Index, State
from schemas.charter import Charter
from schemas.envelope import Body
from schemas.errors import FleetError
from schemas.events.examples import ExamplesForgotten, ExamplesTaught, Taught
from schemas.events.handoffs import HandoffRequested
from schemas.events.messages import Said
from services.desk import lookup, subjects
from services.desk.caller import Caller, iso, new_trail
from services.views.adoption import day_at
from services.views.examples import (
    ANY,
    CHANGES,
    ERASURES,
    GUESSED_AT,
    Example,
    Guess,
    Routed,
    cells_of,
    find_routed,
    outcomes,
    shard,
    unowned,
)

GAPS_FROM = 100
"""How many of the latest unowned requests are grouped."""

_BATCH = 200
_DAY_MS = 86_400_000
_SHOWN_CHARS = 200


def current_name(charter: Charter, department: str) -> str | None:
    """What a department is called now; None if it has left the charter."""
    if department in charter.departments:
        return department
    return next((name for name, each in charter.departments.items() if department in each.formerly), None)


async def texts(bus: Bus, records: Mapping[str, Example | Guess]) -> dict[str, str]:
    events = await bus.log.get(each for record in records.values() for each in record.text_in)
    said = {event.id: _text(event.data) for event in events}
    return {
        key: (isinstance(record, Example) and record.text)
        or "\n".join(said.get(each, "") for each in record.text_in)
        for key, record in records.items()
    }


async def stored_examples(bus: Bus) -> dict[str, Example]:
    shards = [await bus.all(shard(name)) for name in await bus.all(CHANGES) if name not in (ANY, ERASURES)]
    return {key: example for each in shards for key, example in each.items()}


async def examples(caller: Caller, department: str | None = None) -> list[dict[str, Any]]:
    """Newest first. Admins see all of them, and anyone else those made of their own requests."""
    charter, wanted = caller.charter, department and caller.charter.department(department)
    visible = {
        key: example
        for key, example in (await _visible_examples(caller)).items()
        if not wanted or current_name(charter, example.department) == wanted
    }
    said = await texts(caller.bus, visible)
    return [
        {
            "id": key,
            "department": current_name(charter, example.department) or example.department,
            "how": example.how,
            "by": example.by,
            "time": iso(example.at),
            "text": said[key],
        }
        for key, example in sorted(visible.items(), key=lambda item: (-item[1].at, item[0]))
    ]


async def teach(caller: Caller, taught: Sequence[Taught]) -> None:
    """The same text again replaces its example, so a file that was cut short can simply be given again."""
    if not caller.admin:
        raise FleetError("Only an admin may teach the router.", "forbidden")
    for department in {each.department for each in taught}:
        caller.charter.department(department)
    now = await caller.bus.now()
    for start in range(0, len(taught), _BATCH):
        await _publish(caller, ExamplesTaught(examples=tuple(taught[start : start + _BATCH]), at=now))


async def forget(caller: Caller, names: Iterable[str]) -> int:
    """Each name is an example's id, or a department for all of its examples. Returns how many went."""
    visible, doomed = await _visible_examples(caller), set()
    for name in names:
        wanted = name.strip().lower()
        found = {
            key
            for key, each in visible.items()
            if wanted in (key.lower(), each.department, current_name(caller.charter, each.department))
        }
        if not found:
            advice = "See them with: fleetbus route --list"
            raise FleetError(f"No example has the id or department '{name[:64]}'. {advice}", "unknown")
        doomed |= found
    await _publish(caller, ExamplesForgotten(examples=tuple(sorted(doomed))))
    return len(doomed)


async def history(bus: Bus, count: int) -> list[Routed]:
    """Everyone's latest requests, newest first."""
    return await _latest(bus, [GUESSED_AT], count)


async def accuracy(caller: Caller, days: int) -> list[dict[str, Any]]:
    """A row for each UTC day on which the caller made requests or their departments got some, oldest first.

    `coverage` is the share routed without asking. Of those on which a person has `decided`, `accuracy` is the
    share where the router's first choice was right, or None if there are none.
    """
    bus, today, mine = caller.bus, day_at(await caller.bus.now()), _names_of_mine(caller)
    dates = [today - timedelta(back) for back in reversed(range(days))]
    tallies = await lookup.counts(
        bus, (outcomes(day, whose) for day in dates for whose in ("", caller.actor))
    )
    rows = []
    for day, everyones, own in zip(dates, tallies[::2], tallies[1::2], strict=True):
        counts = Counter[str]()
        for field, amount in everyones.items():
            department, _, measure = field.partition("|")
            counts[measure] += amount if caller.admin or department in mine else own.get(field, 0)
        if counts["requests"]:
            rows.append({"day": day, **_figures(counts)})
    return rows


async def gaps(caller: Caller, days: int) -> list[dict[str, Any]]:
    """Requests that were rejected as "not ours" or never got a pick, grouped by a word that they share.

    Each group has its `subject`, its `count` and its `requests`; largest first. Those that share no word with
    another come last, under the subject None.
    """
    scopes = [f"by:{caller.actor}", *(f"to:{name}" for name in _names_of_mine(caller))]
    latest = await _latest(caller.bus, [*map(unowned, ["all"] if caller.admin else scopes)], GAPS_FROM)
    since = await caller.bus.now() - days * _DAY_MS
    found = {each.id: each for each in latest if each.at >= since}
    whole = await texts(caller.bus, {key: each.guess for key, each in found.items()})
    said = {key: text[:_SHOWN_CHARS] for key, text in whole.items()}

    def described(each: Routed) -> dict[str, Any]:
        rejected_by = each.verdict.department if each.verdict else None
        return {"text": said[each.id], "time": iso(each.at), "rejected_by": rejected_by}

    return [
        {"subject": subject, "count": len(keys), "requests": [described(found[key]) for key in keys]}
        for subject, keys in subjects.grouped(said)
    ]


def _text(data: Body) -> str:
    if isinstance(data, HandoffRequested):
        return f"{data.title}\n{data.text}".strip()
    return data.text if isinstance(data, Said) else ""


async def _visible_examples(caller: Caller) -> dict[str, Example]:
    stored = await stored_examples(caller.bus)
    return {key: each for key, each in stored.items() if caller.admin or each.requester == caller.actor}


async def _publish(caller: Caller, data: Body) -> None:
    event = caller.event(data, new_trail())
    await caller.bus.publish(event, once=event.trail)


async def _latest(bus: Bus, indexes: Sequence[Index], count: int) -> list[Routed]:
    keys = [key for key, _ in await bus.highest(indexes, None, count)]

    def read(state: State) -> list[Routed]:
        state.need(*(cell for key in keys for cell in cells_of(key)))
        return [routed for key in keys if (routed := find_routed(state, key))]

    return await bus.read(read)


def _names_of_mine(caller: Caller) -> set[str]:
    """The caller's departments, and what those were called before."""
    former = {name for each in caller.departments for name in caller.charter.departments[each].formerly}
    return {*caller.departments, *(name for name in former if name not in caller.charter.departments)}


def _figures(counts: Counter[str]) -> dict[str, Any]:
    requests, decided = counts["requests"], counts["decided"]
    return {
        "requests": requests,
        "decided": decided,
        "coverage": counts["sure"] / requests,
        "accuracy": counts["right"] / decided if decided else None,
    }
