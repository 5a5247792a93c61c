"""What the router has learned, how well it does, and what the charter leaves to nobody."""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from bus.core import Bus
from bus.views import State
from schemas.charter import Charter
from schemas.envelope import Body
from schemas.errors import FleetError
from schemas.events.examples import ExamplesForgotten, ExamplesTaught, Taught
from schemas.events.handoffs import HandoffRequested
from schemas.events.messages import Said
from services.desk.caller import Caller, iso, new_trail
from services.views.examples import (
    ANY,
    CHANGES,
    ERASURES,
    GUESSED_AT,
    GUESSES,
    VERDICTS,
    Example,
    Guess,
    Verdict,
    shard,
)

HISTORY = 5000
"""How many of the latest requests the reports cover."""

_BATCH = 200
_DAY_MS = 86_400_000
_SHOWN_CHARS = 200
_STEM = 6
_FILLER = re.compile(
    "about|after|again|any\\w+|been|could|does|from|have|hello|help|just|know|like|need\\w?|please|should|"
    "some\\w*|thanks?|that|the(ir|m|re|y)|this|today|want|what|when|where|which|will|with|would|your|"
    "dobry|dzień|dzięk\\w+|jest|mnie|moż\\w+|mogę|potrzeb\\w+|proszę"
)


@dataclass(frozen=True)
class Routed:
    id: str
    at: int
    guess: Guess
    verdict: Verdict | None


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


async def history(caller: Caller, days: int | None = None) -> list[Routed]:
    """The latest requests that the caller made or that came to their departments, newest first."""
    since = await caller.bus.now() - days * _DAY_MS if days else 0
    latest = [(key, at) for key, at in await caller.bus.highest([GUESSED_AT], None, HISTORY) if at >= since]

    def read(state: State) -> list[Routed]:
        state.need(*((table, key) for key, _ in latest for table in (GUESSES, VERDICTS)))
        return [
            Routed(key, at, guess, state.get(VERDICTS, key))
            for key, at in latest
            if (guess := state.get(GUESSES, key))
        ]

    return [each for each in await caller.bus.read(read) if _may_see(caller, each)]


async def accuracy(caller: Caller, days: int = 30) -> list[dict[str, Any]]:
    """A row for each day that had requests, oldest first. A share is None where nothing was there to count.

    `coverage` is the share routed without asking. Of those on which a person has `decided`, `accuracy` is the
    share where the router's first choice was right, and `precision` the same among those routed unasked.
    """
    zone, by_day = ZoneInfo(caller.charter.timezone), defaultdict(list)
    for each in await history(caller, days):
        by_day[f"{datetime.fromtimestamp(each.at / 1000, zone):%Y-%m-%d}"].append(each)
    return [{"day": day, **_figures(caller.charter, by_day[day])} for day in sorted(by_day)]


async def gaps(caller: Caller, days: int = 30) -> list[dict[str, Any]]:
    """Requests that were rejected as "not ours" or never got a pick, grouped by a word that they share.

    Each group has its `subject`, its `count` and its `requests`; largest first. Those that share no word with
    another come last, under the subject None.
    """
    unowned = {
        each.id: each
        for each in await history(caller, days)
        if (not each.verdict.owns if each.verdict else not each.guess.placed)
    }
    said = await texts(caller.bus, {key: each.guess for key, each in unowned.items()})

    def described(each: Routed) -> dict[str, Any]:
        rejected_by = each.verdict.department if each.verdict else None
        return {"text": said[each.id][:_SHOWN_CHARS], "time": iso(each.at), "rejected_by": rejected_by}

    return [
        {"subject": subject, "count": len(keys), "requests": [described(unowned[key]) for key in keys]}
        for subject, keys in _grouped(said)
    ]


def _text(data: Body) -> str:
    if isinstance(data, HandoffRequested):
        return f"{data.title}\n{data.text}".strip()
    return data.text if isinstance(data, Said) else ""


async def _visible_examples(caller: Caller) -> dict[str, Example]:
    stored = await stored_examples(caller.bus)
    return {key: each for key, each in stored.items() if caller.admin or each.requester == caller.actor}


async def _publish(caller: Caller, data: Body) -> None:
    await caller.bus.publish(caller.event(data, new_trail()), once=f"examples:{secrets.token_hex(16)}")


def _may_see(caller: Caller, routed: Routed) -> bool:
    guess = routed.guess
    where = routed.verdict.department if routed.verdict else guess.department if guess.sure else ""
    is_theirs = current_name(caller.charter, where) in caller.departments
    return caller.admin or guess.requester == caller.actor or is_theirs


def _figures(charter: Charter, requests: list[Routed]) -> dict[str, Any]:
    def is_right(guess: Guess, verdict: Verdict) -> bool:
        names = {current_name(charter, name) or name for name in (guess.department, verdict.department)}
        return verdict.owns and len(names) == 1

    judged = [(each.guess.sure, is_right(each.guess, each.verdict)) for each in requests if each.verdict]
    return {
        "requests": len(requests),
        "decided": len(judged),
        "coverage": share([each.guess.sure for each in requests]),
        "accuracy": share([right for _, right in judged]),
        "precision": share([right for sure, right in judged if sure]),
    }


def share(facts: Sequence[bool]) -> float | None:
    return round(sum(facts) / len(facts), 4) if facts else None


def _grouped(said: dict[str, str]) -> list[tuple[str | None, list[str]]]:
    """Words are cut to a stem, which serves for inflected languages too."""
    left = {key: _stems(text) for key, text in said.items()}
    counts = Counter(stem for stems in left.values() for stem in stems)
    groups: list[tuple[str | None, list[str]]] = []
    while counts and counts[stem := max(counts, key=counts.__getitem__)] > 1:
        keys = [key for key, stems in left.items() if stem in stems]
        groups.append((left[keys[0]][stem], keys))
        counts -= Counter(each for key in keys for each in left.pop(key))
    return [*groups, (None, list(left))] if left else groups


def _stems(text: str) -> dict[str, str]:
    words = re.findall(r"[^\W\d_]{4,}", text[:_SHOWN_CHARS].casefold())
    return {word.removesuffix("s")[:_STEM]: word for word in words if not _FILLER.fullmatch(word)}
