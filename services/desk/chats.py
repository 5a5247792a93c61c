"""A person's conversations with one agent, one group or the front desk."""

import asyncio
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
    log = caller.bus.log
    newest = await caller.bus.highest([conversations(caller.actor, addressed)], None, _LISTED)
    firsts = await asyncio.gather(*(log.ids(conversation_listing(name), 0, 0) for name, _ in newest))
    openings: list[Any] = await log.get(first for ids in firsts for first in ids)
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
