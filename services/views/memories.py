"""What each profile remembers, and where it may be recalled."""

from collections.abc import Iterable
from dataclasses import dataclass

from bus.views import Cell, State, Table, View
from schemas.charter import Charter
from schemas.envelope import Event
from schemas.events.memories import EVERYONE, MemoryForgotten, MemoryKept


@dataclass(frozen=True)
class Memory:
    id: str
    text: str
    profile: str
    scope: str
    taught_by: str | None


MEMORIES = Table("memories", tuple[Memory, ...])


def shelf(profile: str, scope: str) -> Cell:
    return MEMORIES, f"{profile}|{scope}"


def own_scope(person: str | None, room: str | None) -> str:
    """In a room, what was learned in private is never recalled: others would read it."""
    return f"room:{room}" if room else f"person:{person}"


def shelves(profiles: Iterable[str], person: str | None, room: str | None) -> list[Cell]:
    return [shelf(profile, scope) for profile in profiles for scope in (EVERYONE, own_scope(person, room))]


def recalled(state: State, profiles: Iterable[str], person: str | None, room: str | None) -> list[Memory]:
    cells = shelves(profiles, person, room)
    state.need(*cells)
    return [memory for cell in cells for memory in state.get(*cell) or ()]


def may_forget(charter: Charter, person: str | None, memory: Memory) -> bool:
    """For a memory that this person can recall."""
    return memory.scope != EVERYONE or charter.is_member(person, memory.profile) or charter.is_admin(person)


def _evolve(state: State, event: Event[MemoryKept | MemoryForgotten]) -> None:
    data = event.data
    cell = shelf(data.profile, data.scope)
    kept = [memory for memory in state.get(*cell) or () if memory.id != data.memory]
    if isinstance(data, MemoryKept):
        kept.append(Memory(data.memory, data.text, data.profile, data.scope, event.person))
    state.put(*cell, tuple(kept) or None)


VIEW = View((MemoryKept, MemoryForgotten), _evolve)
