"""Changes to memory. Each scope has a key of its own, so its bound cannot be raced."""

from bus.views import State
from schemas import limits
from schemas.envelope import AnyEvent, Body, short_id
from schemas.events import memories
from schemas.events.messages import NoticePosted
from schemas.events.tools import ToolFinished
from services.conversation.scene import DECIDER
from services.views.memories import Memory, shelf


def decide(state: State, event: AnyEvent, request: memories.MemoryEvent) -> list[AnyEvent]:
    kept: tuple[Memory, ...] = state.get(*shelf(request.profile, request.scope)) or ()
    if isinstance(request, memories.RememberingRequested):
        decided = _remember(kept, request, short_id("M", event.id))
    else:
        assert isinstance(request, memories.ForgettingRequested)
        decided = _forget(request)
    return [event.then(data, DECIDER) for data in decided]


def _remember(kept: tuple[Memory, ...], request: memories.RememberingRequested, name: str) -> list[Body]:
    if same := [memory for memory in kept if memory.text.casefold() == request.text.casefold()]:
        return [ToolFinished(call=request.call, result="read", text=f"Already remembered as {same[0].id}.")]
    if len(kept) >= limits.MEMORIES:
        text = f"Not kept: this memory is full, at {limits.MEMORIES} entries. Forget or merge some first."
        return [ToolFinished(call=request.call, result="error", text=text)]
    return [
        memories.MemoryKept(profile=request.profile, scope=request.scope, memory=name, text=request.text),
        ToolFinished(call=request.call, result="changed", text=f"Remembered as {name}."),
    ]


def _forget(request: memories.ForgettingRequested) -> list[Body]:
    text = f"{request.memory} is forgotten."
    return [
        memories.MemoryForgotten(profile=request.profile, scope=request.scope, memory=request.memory),
        *([ToolFinished(call=request.call, result="changed", text=text)] if request.call else ()),
        *([NoticePosted(conversation=request.conversation, text=text)] if request.conversation else ()),
    ]
