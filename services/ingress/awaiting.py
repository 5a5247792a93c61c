"""What the fleet is waiting for in a thread, where a message with no mention may be meant for it."""

import asyncio
import re
from contextlib import suppress
from typing import Any

from bus.core import Bus
from bus.views import State
from schemas.charter import Charter
from schemas.events.messages import direct_line, inbox_of
from schemas.events.turns import AgentReplied
from schemas.wiring import CHAT, INGRESS, conversation_listing
from services.views.handoffs import ASKING_IN, find
from services.views.places import LINKS, SUBJECTS
from services.views.threads import THREADS

_POSTING_S = 2


async def subject(bus: Bus, conversation: str, charter: Charter, person: str) -> str | None:
    """A post can be answered before its delivery is committed, so one under way is waited for."""
    posting = [direct_line(person), *map(inbox_of, charter.departments)]
    with suppress(TimeoutError):
        async with asyncio.timeout(_POSTING_S):
            while await is_held(bus, CHAT, posting) and not await bus.get(SUBJECTS, conversation):
                if await _was_called_into(bus, conversation):
                    break
                await asyncio.sleep(0.02)
    return await bus.get(SUBJECTS, conversation)


async def is_awaited(bus: Bus, conversation: str, person: str, is_command: bool, sent_at: float) -> bool:
    """In a thread of the fleet's: any command, and the answer of the person who was asked."""
    if is_command:
        # The mention that calls the fleet in may still be being read, and is linked only after that.
        return await is_held(bus, INGRESS, [conversation]) or await _was_called_into(bus, conversation)

    def read(state: State) -> tuple[tuple[str, ...], bool]:
        state.need((THREADS, conversation), (ASKING_IN, conversation))
        thread, handoff = state.get(THREADS, conversation), find(state, ASKING_IN, conversation)
        asked = handoff if handoff and handoff.asking and handoff.requester == person else None
        return thread.waiting if thread else (), asked is not None and asked.updated_at <= sent_at

    waiting, is_asked = await bus.read(read)
    request = await bus.log.get(waiting[-1:])
    latest = await bus.log.listed(conversation_listing(conversation), -1)
    questions = [each for each in latest if isinstance(each.data, AgentReplied) and _asks(each.data.text)]
    return is_asked or any(each.person == person and each.time <= sent_at for each in (*request, *questions))


async def _was_called_into(bus: Bus, conversation: str) -> bool:
    return await bus.get(LINKS, conversation) is not None


async def is_held(bus: Bus, queue: str, keys: list[str]) -> bool:
    held: Any = await bus.redis.smismember(bus.keys.held(queue), keys)
    return any(held)


def _asks(reply: str) -> bool:
    """It ends on a question, or on the choices that follow one."""
    lines = [
        line for line in reply.splitlines() if line.strip() and not re.match(r"\s*([-*]|[0-9]+[.)]) ", line)
    ]
    return bool(lines) and lines[-1].rstrip("*_ ").endswith(("?", "\uff1f"))
