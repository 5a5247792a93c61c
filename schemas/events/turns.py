"""An agent's turn: what starts it, each model call, and how it ends."""

from typing import Literal

from schemas.envelope import Body, Value
from schemas.events.messages import Said

Occasion = Literal["message", "handoff", "news", "reset", "check", "routine", "delegation", "group"]
"""What a turn is for. `news` is word of a handoff that the agent asked for."""
Ending = Literal["answered", "stopped", "failed", "limit", "skipped", "silent"]
Finish = Literal["stop", "length", "refusal"]
AgentCommand = Literal["stop", "status", "reset", "new", "chats", "resume", "retry"]

PASS = "PASS"
"""The whole reply of an agent that has nothing to say, in a group or a routine."""
ANSWER = "answer"
"""What an agent awaits once it has asked a handoff's requester for more."""


def dialogue_of(agent: str, conversation: str) -> str:
    """One agent's side of one conversation. An agent is named for its department, or else its profile."""
    return f"{agent}|{conversation}"


def agent_in(dialogue: str) -> str:
    return dialogue.partition("|")[0]


def conversation_in(dialogue: str) -> str:
    return dialogue.partition("|")[2]


def workroom_of(handoff: str) -> str:
    """The conversation in which an agent works on a handoff."""
    return f"#{handoff}"


def work_in(conversation: str) -> str | None:
    return conversation[1:] if conversation.startswith("#") else None


def is_unattended(conversation: str) -> bool:
    """No person reads a workroom, or the room beside it in which its delegates answer."""
    return conversation.startswith(("#", ">"))


class Setting(Value, frozen=True):
    """Where a turn takes place, which decides what it may remember and show."""

    room: str | None = None
    """Set when others than the person can read along."""
    open: bool = False
    """The room is a channel that anyone in the company may join."""


class DialogueEvent(Body, frozen=True):
    dialogue: str


class ReportTo(Value, frozen=True):
    """The decider that waits for a turn's end."""

    queue: str
    key: str
    about: str


class TurnRequested(DialogueEvent, frozen=True):
    type = "turn.requested"
    occasion: Occasion
    text: str = ""
    """What code has to say to the agent."""
    inputs: tuple[str, ...] = ()
    """The ids of the events whose text follows it."""
    title: str = ""
    hint: str | None = None
    """Another department, which the router is sure owns this."""
    setting: Setting | None = None
    """Without one, the dialogue goes on where it was, before the same audience."""
    handoff: str | None = None
    """The handoff that the turn is about."""
    settles: str | None = None
    """What the agent was waiting for, and now need not."""
    wakes: bool = True
    """Otherwise it only joins the history."""
    live: bool = False
    """Someone watches, so the reply streams."""
    report_to: ReportTo | None = None
    relays_person: bool = False
    """A delegation that a person's own message set off."""
    mentions: tuple[str, ...] = ()
    """The agents that the person called on."""
    chain: tuple[str, ...] = ()
    """The agents that wait for this one's answer."""
    unverified: bool = False
    """The input holds words of people who are not allowed to use the fleet."""

    @property
    def is_persons_wish(self) -> bool:
        """Otherwise a schedule, a handoff or its news is speaking, though with a person's rights."""
        return self.occasion in ("message", "group") or self.relays_person


class AgentCommanded(DialogueEvent, frozen=True):
    type = "turn.commanded"
    command: AgentCommand
    setting: Setting
    argument: str = ""


class TurnCancelled(DialogueEvent, frozen=True):
    """What the agent is working on is no longer wanted."""

    type = "turn.cancelled"
    about: str | None = None
    """Only the turn that reports about this."""


class Order(Value, frozen=True):
    """A request for a turn, with the envelope that it came in."""

    id: str
    request: TurnRequested
    trail: str
    person: str | None
    audience: tuple[str, ...]
    retries: int | None = None
    """The failed turn that this tries again."""


class TurnQueued(DialogueEvent, frozen=True):
    type = "turn.queued"
    order: Order


class TurnStarted(DialogueEvent, frozen=True):
    type = "turn.started"
    turn: int
    order: Order
    queued: bool = False
    adds_input: bool = True


class TurnEvent(DialogueEvent, frozen=True):
    turn: int


class ModelRequested(TurnEvent, frozen=True):
    """It names a stretch of history, and carries no prompt."""

    type = "model.requested"
    profile: str
    chat: int
    start: int
    end: int
    summary: str | None = None
    """The id of the answer that sums up all before `start`."""
    purpose: Literal["reply", "reply_again", "summary"] = "reply"
    setting: Setting = Setting()
    live: bool = False


class ToolCall(Value, frozen=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


class Usage(Value, frozen=True):
    input: int = 0
    """Cached tokens included."""
    output: int = 0
    cached: int = 0


class Reply(Value, frozen=True):
    """What a model said, in a form that any provider can be given back."""

    model: str
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    usage: Usage = Usage()
    opaque: str | None = None
    """What only the same provider needs back, such as signed reasoning."""


class ModelAnswered(TurnEvent, frozen=True):
    type = "model.answered"
    profile: str
    reply: Reply
    day: str
    """The company's date, under which its tokens count."""
    milliseconds: int


class ModelUnanswered(TurnEvent, frozen=True):
    """The call was not made, or its prompt did not fit."""

    type = "model.unanswered"
    why: Literal["overflow", "trail_budget", "token_budget"]


class AnswerAccepted(TurnEvent, frozen=True):
    """The answer came in time, so it joins the history."""

    type = "turn.answer_accepted"
    answer: str
    calls: int
    tokens: int
    """How much of the model's context the history now fills."""


class HistoryCompacted(TurnEvent, frozen=True):
    type = "history.compacted"
    summary: str


class AgentReplied(Said, frozen=True):
    type = "agent.replied"
    role = "agent"


class TurnEnded(TurnEvent, frozen=True):
    type = "turn.ended"
    ending: Ending
    order: str


class Delegated(TurnEvent, frozen=True):
    type = "turn.delegated"
    agent: str
    then_ask: bool
    """The model is asked once the answers are in."""


class DelegateHeard(TurnEvent, frozen=True):
    type = "turn.delegate_heard"
    agent: str
    event: str


class TurnReported(DialogueEvent, frozen=True):
    type = "turn.reported"
    to: ReportTo
    ending: Ending
    text: str = ""
    """The reply, which is empty for a pass; or why there was none."""


class ChatOpened(DialogueEvent, frozen=True):
    """A new or an earlier history becomes the dialogue's current one."""

    type = "chat.opened"
    chat: int
    title: str = ""
