"""Sending a message, and reading a conversation."""

from dataclasses import dataclass
from typing import Any

from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events.messages import MessageReceived, Said, department_at, inbox_of
from schemas.wiring import conversation_listing
from services.desk.caller import Caller, iso, trail_of
from services.desk.requests import NewMessage


@dataclass(frozen=True)
class Receipt:
    id: str
    conversation: str
    trail: str
    event: str


async def send(caller: Caller, message: NewMessage) -> Receipt:
    """Returns once the message is durable."""
    to = caller.charter.recipient(message.to) if message.to else None
    message_id = caller.own(message.id) if message.id else caller.new_id()
    trail = trail_of(message_id)
    conversation = caller.own(message.conversation or trail.removeprefix("T-"))
    received = MessageReceived(
        conversation=conversation, text=message.text, to=to, live=message.live, unthreaded=message.unthreaded
    )
    event = caller.event(received, trail)
    event_id = await caller.bus.publish(event, once=f"message:{message_id}")
    shown = message.conversation or conversation
    if message.id:
        # It may be a repeat, whose first try named another conversation.
        (first,) = await caller.bus.log.get([event_id])
        if isinstance(first.data, Said) and first.data.conversation != conversation:
            shown = first.data.conversation
    return Receipt(message.id or message_id, shown, trail, event_id)


def readable(caller: Caller, conversation: str) -> str:
    """The full id of a conversation that the caller may read."""
    if named := department_at(conversation):
        department = caller.charter.addressee(named)
        full_id, allowed = inbox_of(department), department in caller.departments
    else:
        full_id = caller.scoped(conversation)
        allowed = caller.owns(full_id)
    if not (allowed or caller.admin):
        raise _unknown(conversation)
    return full_id


async def read(caller: Caller, conversation: str) -> list[dict[str, Any]]:
    events = await caller.bus.log.listed(conversation_listing(readable(caller, conversation)))
    if not (events or department_at(conversation)):
        raise _unknown(conversation)
    return [line(event) for event in events]


def line(event: AnyEvent) -> dict[str, Any]:
    said = event.data
    assert isinstance(said, Said)
    author = "fleet" if said.role == "fleet" else event.actor.removeprefix("agent:")
    facts = {"id": event.id, "time": iso(event.time), "trail": event.trail}
    return {"role": said.role, "author": author, "text": said.text, **facts}


def _unknown(conversation: str) -> FleetError:
    return FleetError(f"There is no conversation '{conversation[:80]}' that you may read.", "unknown")
