"""What the router guessed, what people decided, and the examples that come of it.

Several queue keys write the examples, so no write to one depends on what it held before. A request's guess
and verdict cannot race: the router has done with it before the one handoff writer begins.
"""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any, Literal

from bus.views import Cell, Index, State, Table, Tally, View
from schemas.envelope import Event, position, short_id
from schemas.events import handoffs
from schemas.events.examples import ExamplesForgotten, ExamplesTaught, OwnerSuggested
from schemas.events.handoffs import HandoffEvent
from schemas.events.operations import TextErased
from services.views.adoption import day_at
from services.views.handoffs import HANDOFFS
from services.views.spending import TOKENS_USED, day_of

How = Literal["picked", "approved", "reassigned", "completed", "taught"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Example:
    department: str
    how: How
    by: str
    at: int
    requester: str | None = None
    text_in: tuple[str, ...] = ()
    """The ids of the events that hold its text, unless it was taught."""
    text: str | None = None


@dataclass(frozen=True, kw_only=True)
class Guess:
    """What the router made of a request before any person had a say."""

    text_in: tuple[str, ...]
    requester: str
    department: str
    sure: bool
    placed: bool
    """False while it waits for a pick that may never come."""


@dataclass(frozen=True)
class Verdict:
    department: str
    owns: bool = True
    """False: it turned the request down as not its own."""


@dataclass(frozen=True)
class Routed:
    guess: Guess
    verdict: Verdict | None

    @property
    def id(self) -> str:
        return id_of(self.guess.text_in[0])

    @property
    def at(self) -> int:
        return position(self.guess.text_in[0])[0]

    @property
    def department(self) -> str:
        """Whose members may see it; empty if it has come to none."""
        return self.verdict.department if self.verdict else self.guess.department if self.guess.sure else ""

    @property
    def is_unowned(self) -> bool:
        return not (self.verdict.owns if self.verdict else self.guess.placed)

    @property
    def measures(self) -> list[str]:
        is_right = self.verdict and self.verdict.owns and self.verdict.department == self.guess.department
        facts = {"requests": True, "sure": self.guess.sure, "decided": self.verdict, "right": is_right}
        return [measure for measure, holds in facts.items() if holds]


CHANGES = Tally("examples:changes")
"""For each shard, and for `ANY`: a replica reads again only the shards whose count has moved."""
ANY = "any"
ERASURES = "erasures"
"""When this count moves, any example's text may be gone."""
GUESSES = Table("examples:guesses", Guess)
GUESSED_AT = Index("examples:guessed")
VERDICTS = Table("examples:verdicts", Verdict)
_ESCALATED = Table("examples:escalated", bool)

_CONFIRMATIONS: dict[type[HandoffEvent], How] = {
    handoffs.HandoffApproved: "approved",
    handoffs.HandoffReassigned: "reassigned",
    handoffs.HandoffCompleted: "completed",
}
_NOT_OURS = re.compile(
    r"(not|n['\u2019]t) (for )?(ours?|us|mine|my|own)\b|wrong (team|dep|queue)|nie (do |dla )?nas", re.I
)


def shard(name: str) -> Table[Example]:
    return Table(f"examples:{name}", Example)


def shard_of(example_id: str) -> str:
    return example_id[2:4]


def id_of(source: str) -> str:
    """From the id of a request's first event, or from a taught text."""
    return short_id("E", source, 12)


@lru_cache(1024)
def outcomes(day: date, person: str = "") -> Tally:
    """Everyone's requests of that day, or one person's, by `DEPARTMENT|MEASURE`."""
    return Tally(f"examples:outcomes:{day}:{person}")


def unowned(scope: str) -> Index:
    """`scope` is `all`, `to:DEPARTMENT` or `by:PERSON`."""
    return Index(f"examples:unowned:{scope}")


def cells_of(key: str) -> tuple[Cell, Cell]:
    return (GUESSES, key), (VERDICTS, key)


def find_routed(state: State, key: str) -> Routed | None:
    state.need(*cells_of(key))
    guess = state.get(GUESSES, key)
    return Routed(guess, state.get(VERDICTS, key)) if guess else None


def guessed(state: State, guess: Guess) -> None:
    routed = Routed(guess, None)
    _refile(state, find_routed(state, key := routed.id), routed)
    state.put(GUESSES, key, guess)
    state.put(GUESSED_AT, key, routed.at)


def picked(state: State, person: str, request: tuple[str, ...], department: str) -> None:
    at = position(request[-1])[0]
    _confirm(
        state,
        Example(department=department, how="picked", by=person, at=at, requester=person, text_in=request),
    )


def _evolve(state: State, event: Event[Any]) -> None:
    match data := event.data:
        case ExamplesTaught():
            for each in data.examples:
                taught = Example(
                    department=each.department, how="taught", by=event.actor, at=data.at, text=each.text
                )
                _put(state, id_of(each.text), taught)
        case ExamplesForgotten():
            for example_id in data.examples:
                _put(state, example_id, None)
        case TextErased():
            state.add(CHANGES, ERASURES, 1)
            state.add(CHANGES, ANY, 1)
            if data.message:
                _put(state, id_of(data.message), None)
        case OwnerSuggested(day=str(day)):
            state.add(TOKENS_USED, day_of(data.profile, day), data.tokens)
        case handoffs.HandoffEscalated():
            state.put(_ESCALATED, data.handoff, True)
        case HandoffEvent():
            _decided(state, event)


VIEW = View(
    (
        ExamplesTaught,
        ExamplesForgotten,
        OwnerSuggested,
        TextErased,
        handoffs.HandoffEscalated,
        handoffs.HandoffRejected,
        *_CONFIRMATIONS,
    ),
    _evolve,
)


def _decided(state: State, event: Event[HandoffEvent]) -> None:
    data, how, is_person = event.data, _CONFIRMATIONS.get(type(event.data)), ":" not in event.actor
    handoff = state.get(HANDOFFS, data.handoff)
    assert handoff
    example_id = id_of(handoff.context_in[0])
    state.need((_ESCALATED, data.handoff), *cells_of(example_id))
    if how == "reassigned":
        state.put(_ESCALATED, data.handoff, None)
    elif (how and not is_person) or state.get(_ESCALATED, data.handoff):
        # Whoever takes on overdue work does not come to own its subject.
        return
    if how and is_person:
        facts: dict[str, Any] = {"requester": handoff.requester, "text_in": handoff.context_in}
        _confirm(state, Example(department=data.to, how=how, by=event.actor, at=data.at, **facts))
        return
    is_disowned = how is None and (not data.note or _NOT_OURS.search(data.note))
    _judge(state, example_id, Verdict(data.to, owns=False) if is_disowned else None)
    _put(state, example_id, None)


def _confirm(state: State, example: Example) -> None:
    example_id = id_of(example.text_in[0])
    _judge(state, example_id, Verdict(example.department))
    _put(state, example_id, example)


def _judge(state: State, key: str, verdict: Verdict | None) -> None:
    # A handoff that was opened by name has no guess to judge.
    if (before := find_routed(state, key)) and before.verdict != verdict:
        _refile(state, before, Routed(before.guess, verdict))
        state.put(VERDICTS, key, verdict)


def _refile(state: State, before: Routed | None, after: Routed) -> None:
    if before:
        _count(state, before, -1)
    _count(state, after, +1)


def _count(state: State, routed: Routed, change: int) -> None:
    requester, department = routed.guess.requester, routed.department
    day, fields = day_at(routed.at), [f"{department}|{measure}" for measure in routed.measures]
    for person in {"", requester}:
        tally = outcomes(day, person)
        for field in fields:
            state.add(tally, field, change)
    for scope in ("all", f"by:{requester}", f"to:{department}") if routed.is_unowned else ():
        state.put(unowned(scope), routed.id, routed.at if change > 0 else None)


def _put(state: State, example_id: str, example: Example | None) -> None:
    state.put(shard(shard_of(example_id)), example_id, example)
    state.add(CHANGES, shard_of(example_id), 1)
    state.add(CHANGES, ANY, 1)
