"""Who may see and decide what. Every read and every rule asks here."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from schemas.charter import OPERATOR, Charter
from schemas.events.messages import department_at, holder_of
from services.views.handoffs import Handoff


def own_audience(actor: str) -> tuple[str, ...]:
    return (f"person:{actor}",)


def readers_of(conversation: str) -> tuple[str, ...]:
    """The audience of a department's inbox, or of a person's own conversation."""
    if department := department_at(conversation):
        return (f"department:{department}",)
    return own_audience(holder_of(conversation))


def is_agent(actor: str) -> bool:
    return actor.startswith("agent:")


@dataclass(frozen=True)
class Viewer:
    """A person or an agent, with the rights that this charter gives them."""

    actor: str
    charter: Charter

    @property
    def person(self) -> str | None:
        return None if ":" in self.actor else self.actor

    @property
    def admin(self) -> bool:
        return self.charter.is_admin(self.person)

    @cached_property
    def departments(self) -> frozenset[str]:
        if self.person is None:
            return frozenset({self.actor.removeprefix("agent:")}.intersection(self.charter.departments))
        return frozenset(
            name for name, each in self.charter.departments.items() if self.actor in each.members
        )

    def speaks_for(self, department: str | None) -> bool:
        """Its members and its agent do. Admins stand in where it names no member, and the operator always."""
        entry = self.charter.departments.get(department or "")
        stands_in = self.admin and (self.actor == OPERATOR or entry is None or not entry.members)
        return department in self.departments or stands_in

    def sees(self, handoff: Handoff) -> bool:
        involved = handoff.to in self.departments or handoff.origin in self.departments
        return self.admin or involved or handoff.requester == self.actor

    def is_among(self, audience: Iterable[str], handoffs: Iterable[Handoff] = ()) -> bool:
        """`handoffs` are those that the audience may name: who sees one changes as it moves."""
        badges = {
            *own_audience(self.actor),
            *(f"department:{name}" for name in self.departments),
            *(f"handoff:{handoff.id}" for handoff in handoffs if self.sees(handoff)),
        }
        return self.admin or not badges.isdisjoint(audience)
