"""Events to and from the JSON that is stored."""

from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from schemas.envelope import FORMAT, AnyEvent, Body, Event, Wiring
from schemas.errors import FleetError


class NewerFormat(FleetError):
    def __init__(self, what: str) -> None:
        advice = "Upgrade fleetbus here; nothing was dropped"
        super().__init__(f"{what} was written by a newer fleetbus than this one. {advice}.", "unavailable")


class Stored(NamedTuple):
    """An event as the log holds it."""

    id: str
    type: str
    json: str


class Entry(NamedTuple):
    """An event as a queue holds it. commit.lua writes the same text."""

    event: Stored
    key: str
    failures: int = 0

    def pack(self) -> str:
        return f"{self.event.id}\n{self.event.type}\n{self.failures}\n{self.event.json}\n{self.key}"

    @staticmethod
    def unpack(text: str) -> "Entry":
        event_id, event_type, failures, json, key = text.split("\n", 4)
        return Entry(Stored(event_id, event_type, json), key, int(failures))


@cache
def _adapter(body: type[Body]) -> TypeAdapter[Any]:
    return TypeAdapter(Event[body])  # type: ignore[valid-type]


def encode(event: AnyEvent) -> bytes:
    return _adapter(type(event.data)).serializer.to_json(event)


def _claims_newer_format(json: str) -> bool:
    try:
        return bool(from_json(json)["v"] > FORMAT)
    except (ValueError, TypeError, KeyError):
        return False


class Decoder:
    def __init__(self, wiring: Wiring) -> None:
        self._bodies = {body.type: body for body in wiring.recipients}

    def __call__(self, stored: Stored) -> AnyEvent:
        if stored.type not in self._bodies:
            raise NewerFormat(f"Event {stored.id} ({stored.type})")
        try:
            event: AnyEvent = _adapter(self._bodies[stored.type]).validator.validate_json(stored.json)
        except ValidationError:
            if _claims_newer_format(stored.json):
                raise NewerFormat(f"Event {stored.id}") from None
            raise FleetError(f"Event {stored.id} is damaged: it is no valid {stored.type}.") from None
        if event.v > FORMAT:
            raise NewerFormat(f"Event {stored.id}")
        event.id = stored.id
        return event

    def if_sound(self, stored: Stored) -> AnyEvent | None:
        """None if it is damaged."""
        try:
            return self(stored)
        except NewerFormat:
            raise
        except FleetError:
            return None
