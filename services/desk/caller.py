"""Someone at the desk, and the ids that belong to them."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from bus.core import Bus
from bus.views import State
from schemas.charter import OPERATOR
from schemas.envelope import B, Event
from schemas.errors import FleetError, suggestion
from schemas.events.messages import holder_of
from services.views.access import Viewer, own_audience
from services.views.charters import current_charter


@dataclass(frozen=True)
class Caller(Viewer):
    bus: Bus

    @classmethod
    async def of(cls, bus: Bus, actor: str) -> "Caller":
        return await bus.read(lambda state: cls.read(state, bus, actor))

    @classmethod
    def read(cls, state: State, bus: Bus, actor: str) -> "Caller":
        caller = cls(actor, current_charter(state), bus)
        if actor != OPERATOR and actor not in caller.charter.people and not caller.departments:
            advice = suggestion(actor, caller.charter.people) if caller.person else ""
            raise FleetError(f"'{actor}' is not in the charter. {advice}".strip(), "unauthenticated")
        return caller

    def new_id(self) -> str:
        return self.scoped(secrets.token_hex(8))

    def scoped(self, chosen: str) -> str:
        """A full id is `owner~name`. A bare name is the caller's own, so two people's never meet."""
        return chosen if "~" in chosen else f"{self.actor}~{chosen}"

    def owns(self, full_id: str) -> bool:
        return holder_of(full_id) == self.actor

    def own(self, chosen: str) -> str:
        """The full id of something that the caller writes to."""
        if chosen.startswith("@") or not self.owns(full_id := self.scoped(chosen)):
            raise FleetError(
                f"'{chosen}' is not yours to write to. Choose an id with no @ or ~.", "forbidden"
            )
        return full_id

    def event(self, data: B, trail: str, audience: tuple[str, ...] | None = None) -> Event[B]:
        return Event(data, trail, self.actor, self.person, audience or own_audience(self.actor))


def trail_of(request_id: str) -> str:
    """Derived, so that a repeat names the same trail and a message's id finds it with no index."""
    return "T-" + hashlib.sha256(request_id.encode()).hexdigest()[:20]


def new_trail() -> str:
    return trail_of(secrets.token_hex(16))


def iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")
