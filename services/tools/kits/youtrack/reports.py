"""Lists and summaries of tickets that fit in a prompt. Counts are always whole, and a cut says so."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from statistics import median

from services.tools.kits.youtrack.tickets import Ticket

ROOM_CHARS = 50_000
STALE_DAYS = 14
_OVERLOAD_TICKETS, _OVERLOAD_FACTOR = 5, 2
_EXAMPLES = 15
_DAY_MS = 86_400_000

Grouping = Callable[[Ticket], Sequence[str]]
GROUPINGS: dict[str, Grouping] = {
    "none": lambda ticket: ["Tickets"],
    "state": lambda ticket: [ticket.state],
    "assignee": lambda ticket: [*map(str, ticket.assignees or ())] or ["Unassigned"],
}


def line(ticket: Ticket) -> str:
    facts = [ticket.state, *map(str, ticket.assignees or ()), *([f"due {ticket.due}"] if ticket.due else [])]
    return f"{ticket.link} {ticket.summary} ({', '.join(facts)})"


def is_overdue(ticket: Ticket, today: date) -> bool:
    return ticket.is_open and ticket.due is not None and ticket.due < today


def idle_days(ticket: Ticket, now: datetime) -> int:
    return int(now.timestamp() * 1000 - ticket.updated) // _DAY_MS


def listing(tickets: Sequence[Ticket], grouping: Grouping, skip: int) -> str:
    """Summaries go before any ticket does."""
    sizes = Counter(name for ticket in tickets for name in grouping(ticket))
    rows = [(name, ticket) for ticket in tickets for name in grouping(ticket)]
    rows = sorted(rows, key=lambda row: (-sizes[row[0]], row[0]))[skip:]
    head = f"Matching tickets: {len(tickets)}." + (f" The first {skip} are skipped." if skip else "")
    if sum(len(line(ticket)) + 3 for _, ticket in rows) <= ROOM_CHARS:
        return "\n".join([head, *_sections(sizes, ((name, f"\n- {line(each)}") for name, each in rows))])
    kept, room = [], ROOM_CHARS
    for name, ticket in rows:
        if (room := room - len(ticket.link) - 1) < 0:
            break
        kept.append((name, f" {ticket.link}"))
    head += " There is no room for their summaries; a narrower search has them."
    if left := len(rows) - len(kept):
        head += f" Cut off: {left} more. For those, call again with skip={skip + len(kept)}."
    return "\n".join([head, *_sections(sizes, kept)])


def status(key: str, tickets: Sequence[Ticket], now: datetime) -> str:
    opened = [each for each in tickets if each.is_open]
    load = Counter(str(user) for each in opened for user in each.assignees or ())
    overdue = sorted((each for each in opened if is_overdue(each, now.date())), key=lambda t: str(t.due))
    stale = sorted((each for each in opened if idle_days(each, now) >= STALE_DAYS), key=lambda t: t.updated)
    return "\n".join(
        [
            f"{key} on {now:%Y-%m-%d}: {len(opened)} open, {len(tickets) - len(opened)} resolved.",
            f"Open, by state: {_counts(Counter(each.state for each in opened))}",
            f"Resolved, by state: {_counts(Counter(each.state for each in tickets if not each.is_open))}",
            f"Open, by assignee: {_counts(load)}",
            f"Overloaded: {_counts(_overloaded(load))}",
            f"Open with a due date: {sum(each.due is not None for each in opened)}",
            *_examples("Overdue", overdue),
            *_examples(f"Stale (no change for {STALE_DAYS} days)", stale),
            *_examples("Unassigned", [each for each in opened if each.assignees == ()]),
            *(
                ["It has no field for an assignee."]
                if opened and all(t.assignees is None for t in opened)
                else []
            ),
        ]
    )


def _sections(sizes: Counter[str], rows: Iterable[tuple[str, str]]) -> list[str]:
    texts = defaultdict(list)
    for name, text in rows:
        texts[name].append(text)
    return [
        f"{name}: {sizes[name]}{''.join(texts[name])}" for name in sorted(sizes, key=lambda n: (-sizes[n], n))
    ]


def _overloaded(load: Counter[str]) -> Counter[str]:
    def is_overloaded(name: str) -> bool:
        others = [count for other, count in load.items() if other != name]
        return bool(others) and load[name] >= max(_OVERLOAD_TICKETS, _OVERLOAD_FACTOR * median(others))

    return Counter({name: load[name] for name in filter(is_overloaded, load)})


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"


def _examples(title: str, tickets: Sequence[Ticket]) -> list[str]:
    left = len(tickets) - _EXAMPLES
    more = [f"- and {left} more, which youtrack_search lists"] if left > 0 else []
    return [f"{title}: {len(tickets)}", *(f"- {line(each)}" for each in tickets[:_EXAMPLES]), *more]
