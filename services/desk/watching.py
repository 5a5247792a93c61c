"""What happens in a conversation from now on, as it happens."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from pydantic_core import to_json

from bus import live
from schemas.envelope import AnyEvent
from schemas.events.groups import DiscussionEnded, DiscussionRequested
from schemas.events.messages import QuestionAsked, Said
from schemas.events.tools import ApprovalClosed, ResultAccepted, ToolRequested
from schemas.events.turns import TurnEnded, TurnRequested, TurnStarted, agent_in, conversation_in
from services.desk.caller import Caller
from services.desk.messages import Receipt, line

Update = dict[str, Any]
"""Its `kind` is `message`, `draft`, `tool`, `approval` or `turn`."""

_BACKLOG = 256


@asynccontextmanager
async def watching(
    caller: Caller, conversation: str, after: str, *, drafts: bool = True
) -> AsyncIterator[asyncio.Queue[Update]]:
    """`conversation` is a full id that the caller may read. A slow reader loses drafts, and nothing else."""
    updates: asyncio.Queue[Update] = asyncio.Queue(_BACKLOG)

    def hear(piece: live.Piece) -> None:
        if not updates.full():
            updates.put_nowait({"kind": "draft", **piece._asdict()})

    async def follow() -> None:
        # It ends a `conversation` or a `dialogue` field alike.
        mark = to_json(conversation).decode()[1:]
        async for stored in caller.bus.log.follow(after):
            if mark in stored.json and (update := _update(caller.bus.log.decode(stored), conversation)):
                await updates.put(update)

    async with AsyncExitStack() as stack:
        if drafts:
            await stack.enter_async_context(live.listening(caller.bus, conversation, hear))
        stack.callback(asyncio.create_task(follow()).cancel)
        yield updates


async def until_answered(updates: asyncio.Queue[Update], receipt: Receipt) -> AsyncIterator[Update]:
    """The updates up to the end of the turn that the message starts; or with none, up to its first reply."""
    order, has_ended, receipts_due = None, False, 0
    while not has_ended or receipts_due > 0:
        update = await updates.get()
        yield update
        match update:
            case {"kind": "turn", "state": "requested", "cause": receipt.event}:
                order = update["order"]
            case {"kind": "turn", "state": "ended"} if update["order"] == order:
                has_ended = True
            case {"kind": "tool", "tool": "handoff_task", "state": "changed"}:
                receipts_due += 1
            case {"kind": "message", "role": "fleet"} if order is None or update["approval"]:
                return
            case {"kind": "message", "role": "fleet", "handoff": str()}:
                receipts_due -= 1


def _update(event: AnyEvent, conversation: str) -> Update | None:
    data = event.data
    if isinstance(data, Said):
        facts = {name: getattr(data, name, None) for name in ("handoff", "approval")}
        update = {"kind": "message", **line(event), **facts, "question": isinstance(data, QuestionAsked)}
        return update if data.conversation == conversation else None
    if isinstance(data, DiscussionRequested | DiscussionEnded) and data.conversation == conversation:
        # To whoever waits, a whole discussion is one turn.
        state, order = ("ended", data.order) if isinstance(data, DiscussionEnded) else ("requested", event.id)
        return {
            "kind": "turn",
            "state": state,
            "order": order,
            "cause": event.cause,
            "id": event.id,
            "agent": None,
        }
    if conversation_in(dialogue := getattr(data, "dialogue", "")) != conversation:
        return None
    facts = {"id": event.id, "agent": agent_in(dialogue)}
    match data:
        case TurnRequested():
            return {"kind": "turn", "state": "requested", "order": event.id, "cause": event.cause, **facts}
        case TurnStarted():
            return {"kind": "turn", "state": "started", "order": data.order.id, **facts}
        case TurnEnded():
            return {"kind": "turn", "state": "ended", "order": data.order, "ending": data.ending, **facts}
        case ToolRequested() | ResultAccepted():
            state = data.result if isinstance(data, ResultAccepted) else "started"
            return {"kind": "tool", "state": state, "tool": data.call.tool, "call": data.call.key, **facts}
        case ApprovalClosed():
            return {"kind": "approval", "state": data.verdict, "approval": data.approval, **facts}
        case _:
            return None
