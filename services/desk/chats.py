"""A person's conversations with one agent, one group or the front desk."""

from typing import Any

from schemas.wiring import conversation_listing
from services.desk import messages
from services.desk.caller import Caller
from services.views.adoption import conversations

LINES_SHOWN = 60

_LISTED = 12
_TITLE_CHARS = 80


async def recent(caller: Caller, addressed: str) -> list[dict[str, Any]]:
    """Each is titled by its first words. `addressed` is empty for the front desk."""
    bus = caller.bus
    pipeline = bus.redis.pipeline(transaction=False)
    for name, _ in await bus.highest([conversations(caller.actor, addressed)], None, _LISTED):
        pipeline.lindex(bus.keys.view(conversation_listing(name)), 0)
    openings: list[Any] = await bus.log.get(filter(None, await pipeline.execute()))
    return [
        {"id": event.data.conversation, "title": event.data.text[:_TITLE_CHARS], "time": event.time}
        for event in openings
    ]


async def latest_lines(caller: Caller, conversation: str) -> list[dict[str, Any]]:
    listing = conversation_listing(messages.readable(caller, conversation))
    return [
        messages.line(event)
        | {name: getattr(event.data, name, None) for name in ("handoff", "approval", "candidates")}
        for event in await caller.bus.log.listed(listing, -LINES_SHOWN)
    ]
