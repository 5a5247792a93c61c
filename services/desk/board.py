"""Handoffs as people work through them: a board and a search."""

from collections.abc import Sequence
from dataclasses import dataclass

from schemas.events.handoffs import OPEN, STATUSES, Status, Verb, handoff_id
from services.desk import handoffs, lookup
from services.desk.caller import Caller
from services.views.adoption import UNFINISHED, titled, words_in
from services.views.handoffs import Handoff

COLUMNS: dict[str, tuple[Status, ...]] = {
    **{status: (status,) for status in OPEN},
    "ended": ("done", "rejected", "cancelled"),
}
SHOWN = 20
SEARCHED_AT_ONCE = 300


@dataclass(frozen=True)
class Card:
    handoff: Handoff
    context: str
    verbs: tuple[Verb, ...]
    """What to offer this caller, the likeliest first. The handoff writer still decides."""


@dataclass(frozen=True)
class Found:
    handoffs: list[Handoff]
    next: int | None
    """The cursor from which older ones can be searched."""


def is_overdue(handoff: Handoff) -> bool:
    return handoff.reminded and handoff.status in UNFINISHED


async def columns(caller: Caller, department: str | None) -> dict[str, list[Handoff]]:
    """Each has one more than `SHOWN` if there are more."""
    return {
        name: (await search(caller, "", department, each, None, SHOWN + 1)).handoffs
        for name, each in COLUMNS.items()
    }


async def search(
    caller: Caller,
    text: str,
    department: str | None,
    statuses: Sequence[Status],
    below: int | None,
    limit: int = 50,
) -> Found:
    """Newest first: those with this id, or with all of these words in their title and ticket."""
    words, statuses = words_in(text), statuses or STATUSES
    if words:
        _, rarest = min(zip(await lookup.sizes(caller.bus, [*map(titled, words)]), words, strict=True))
        sources = [titled(rarest)]
    else:
        sources = handoffs.indexes(caller, department, statuses)
    named = [] if below else await handoffs.load(caller, [name] if (name := handoff_id(text)) else [])
    found = {each.id: each for each in named if caller.sees(each)}
    for _ in range(0, SEARCHED_AT_ONCE if words or not text else 0, limit):
        batch, below = await handoffs.batch(caller, sources, department, statuses, below, limit)
        found |= {
            each.id: each for each in batch if {*words} <= {*words_in(f"{each.ticket_id or ''} {each.title}")}
        }
        if below is None or len(found) >= limit:
            break
    return Found([*found.values()], below)


async def cards(caller: Caller, found: Sequence[Handoff]) -> list[Card]:
    context = await handoffs.contexts(caller, found)
    return [Card(each, context[each.id], _verbs(caller, each)) for each in found]


def _verbs(caller: Caller, handoff: Handoff) -> tuple[Verb, ...]:
    if not handoff.is_open:
        return ("reopen",)
    owner, asker = caller.speaks_for(handoff.to), caller.speaks_for(handoff.origin or handoff.to)
    status = handoff.status
    offered: dict[Verb, bool] = {
        "approve": owner and status == "blocked",
        "complete": owner and (status in ("ready", "running") or handoff.hold == "agent_gave_up"),
        "close": asker and status == "returned",
        "claim": owner and status == "ready",
        "reject": owner and status == "blocked",
        "comment": True,
        "reassign": owner or asker or caller.admin,
        "cancel": not (owner and status == "blocked"),
    }
    return tuple(verb for verb, is_offered in offered.items() if is_offered)
