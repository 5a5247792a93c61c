"""Each agent's side of each conversation: its history, the turn under way and those that wait."""

from dataclasses import dataclass, field, replace

from bus.views import State, Table, View
from schemas.envelope import Body, Event
from schemas.events import tools, turns
from schemas.events.turns import Order, Setting


@dataclass(frozen=True)
class Chat:
    """A history. Its items are the ids of events, under their positions in `HISTORY`."""

    number: int = 1
    title: str = ""
    length: int = 0
    start: int = 0
    """A summary stands for all before this."""
    summary: str | None = None
    tokens: int = 0


@dataclass(frozen=True)
class Turn:
    number: int
    order: Order
    boundary: int
    """The latest place where the history can be cut with no call parted from its result."""
    steps: int = 0
    asked: turns.ModelRequested | None = None
    """The model call under way."""
    unfinished: tuple[int, ...] = ()
    """The last answer's calls that have no result yet."""
    made: dict[str, str] = field(default_factory=dict)
    """Each call's key, by its signature."""
    reads: tuple[str, ...] = ()
    approvals: tuple[str, ...] = ()
    just_compacted: bool = False
    delegated: tuple[str, ...] = ()
    delegates: tuple[str, ...] = ()
    """Those of them that have not answered."""
    then_ask: bool = False
    handed_off: bool = False


@dataclass(frozen=True)
class Dialogue:
    turns: int = 0
    turn: Turn | None = None
    failed: Turn | None = None
    """The last turn, if it failed."""
    chat: Chat = Chat()
    chats: int = 1
    queued: int = 0
    taken: int = 0
    setting: Setting = field(default_factory=Setting)
    audience: tuple[str, ...] = ()
    awaiting: tuple[str, ...] = ()

    @property
    def waiting(self) -> int:
        return self.queued - self.taken


DIALOGUES = Table("dialogues", Dialogue)
UNDER_WAY = Table("dialogues:turns", int)
"""The number of each dialogue's turn: all that a doer needs to know that its work is still wanted."""
HISTORY = Table("dialogues:history", str)
OTHER_CHATS = Table("dialogues:chats", Chat)
QUEUED = Table("dialogues:queued", Order)
FAILED = Table("dialogues:failed", Order)
APPROVALS = Table("dialogues:approvals", tools.ApprovalOpened)

OWN_EVENTS = (
    turns.TurnQueued,
    turns.TurnStarted,
    turns.ModelRequested,
    turns.AnswerAccepted,
    turns.HistoryCompacted,
    turns.Delegated,
    turns.DelegateHeard,
    turns.TurnEnded,
    turns.ChatOpened,
    tools.ToolRequested,
    tools.ResultAccepted,
    tools.ApprovalOpened,
    tools.ApprovalClosed,
)


def numbered(dialogue: str, *numbers: int) -> str:
    return f"{'.'.join(map(str, numbers))}|{dialogue}"


def advanced(dialogue: Dialogue, data: Body) -> Dialogue:
    """The dialogue after one of the conversation decider's own events."""
    chat = replace(dialogue.chat, length=dialogue.chat.length + len(_history_items(data)))
    match data:
        case turns.TurnQueued():
            return replace(dialogue, queued=dialogue.queued + 1)
        case turns.TurnStarted():
            return _started(dialogue, chat, data)
        case turns.TurnEnded():
            return replace(dialogue, turn=None, failed=dialogue.turn if data.ending == "failed" else None)
        case turns.AnswerAccepted():
            chat = replace(chat, tokens=data.tokens)
        case turns.HistoryCompacted() if dialogue.turn and dialogue.turn.asked:
            chat = replace(chat, summary=data.summary, start=dialogue.turn.asked.end, tokens=0)
        case tools.ResultAccepted(awaits=str(awaited)):
            dialogue = replace(dialogue, awaiting=(*dialogue.awaiting, awaited))
    return replace(dialogue, chat=chat, turn=dialogue.turn and _stepped(dialogue.turn, chat, data))


def _history_items(data: Body) -> tuple[str, ...]:
    match data:
        case turns.TurnStarted(adds_input=True):
            return (data.order.id, *data.order.request.inputs)
        case turns.AnswerAccepted():
            return (data.answer,)
        case tools.ResultAccepted() | turns.DelegateHeard():
            return (data.event,)
        case _:
            return ()


def _started(dialogue: Dialogue, chat: Chat, data: turns.TurnStarted) -> Dialogue:
    request, turn = data.order.request, Turn(data.turn, data.order, dialogue.chat.length)
    if dialogue.failed and dialogue.failed.number == data.order.retries:
        # It goes on where it failed, so what it had done is not done again.
        failed = dialogue.failed
        turn = replace(turn, boundary=failed.boundary, made=failed.made, handed_off=failed.handed_off)
    return replace(
        dialogue,
        turns=data.turn,
        turn=turn,
        failed=None,
        chat=replace(chat, title=chat.title or request.title),
        taken=dialogue.taken + data.queued,
        setting=request.setting or dialogue.setting,
        audience=data.order.audience,
        awaiting=tuple(each for each in dialogue.awaiting if each != request.settles),
    )


def _stepped(turn: Turn, chat: Chat, data: Body) -> Turn:
    match data:
        case turns.ModelRequested():
            return replace(turn, asked=data, steps=turn.steps + (data.purpose != "summary"))
        case turns.AnswerAccepted():
            unfinished, boundary = tuple(range(data.calls)), chat.length - 1
            return replace(turn, asked=None, unfinished=unfinished, boundary=boundary, just_compacted=False)
        case turns.HistoryCompacted():
            return replace(turn, asked=None, just_compacted=True)
        case turns.Delegated():
            asked, waiting = (*turn.delegated, data.agent), (*turn.delegates, data.agent)
            return replace(turn, delegated=asked, delegates=waiting, then_ask=data.then_ask)
        case turns.DelegateHeard():
            return replace(turn, delegates=tuple(each for each in turn.delegates if each != data.agent))
        case tools.ToolRequested():
            return replace(turn, made=turn.made | {data.signature: data.call.key})
        case tools.ResultAccepted():
            return _with_result(turn, data)
        case tools.ApprovalOpened():
            return replace(turn, approvals=(*turn.approvals, data.approval))
        case tools.ApprovalClosed():
            return replace(turn, approvals=tuple(each for each in turn.approvals if each != data.approval))
        case _:
            return turn


def _with_result(turn: Turn, data: tools.ResultAccepted) -> Turn:
    """A call that failed may be made again, and so may a read once something has changed."""
    key = data.call.key
    stale = {"error": (key,), "changed": turn.reads}.get(data.result, ())
    return replace(
        turn,
        unfinished=tuple(index for index in turn.unfinished if index != data.call.index),
        made={signature: made for signature, made in turn.made.items() if made not in stale},
        reads=(*turn.reads, key) if data.result == "read" else turn.reads,
        handed_off=turn.handed_off
        or (data.call.tool == "handoff_task" and data.result in ("changed", "read")),
    )


def _evolve(state: State, event: Event[turns.DialogueEvent | tools.CallEvent]) -> None:
    data, name = event.data, event.data.dialogue
    before = state.get(DIALOGUES, name) or Dialogue()
    after = advanced(before, data)
    for position, item in enumerate(_history_items(data), before.chat.length):
        state.put(HISTORY, numbered(name, before.chat.number, position), item)
    if isinstance(data, turns.TurnQueued | turns.TurnStarted) and data.order.retries:
        state.put(FAILED, numbered(name, data.order.retries), None)
    match data:
        case turns.TurnQueued():
            state.put(QUEUED, numbered(name, before.queued), data.order)
        case turns.TurnStarted():
            state.put(UNDER_WAY, name, data.turn)
            if data.queued:
                state.put(QUEUED, numbered(name, before.taken), None)
        case turns.TurnEnded():
            state.put(UNDER_WAY, name, None)
            if after.failed:
                state.put(FAILED, numbered(name, data.turn), after.failed.order)
        case turns.ChatOpened():
            state.put(OTHER_CHATS, numbered(name, before.chat.number), before.chat)
            chat = state.get(OTHER_CHATS, numbered(name, data.chat)) or Chat(data.chat, data.title)
            after = replace(before, chat=chat, chats=max(before.chats, data.chat), failed=None)
        case tools.ApprovalOpened():
            state.put(APPROVALS, data.approval, data)
        case tools.ApprovalClosed():
            state.put(APPROVALS, data.approval, None)
    state.put(DIALOGUES, name, after)


VIEW = View(OWN_EVENTS, _evolve)
