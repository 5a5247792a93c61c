"""Tool calls, and the approvals that some of them wait for."""

from typing import Any, Literal

from schemas.envelope import Body, Value
from schemas.events.turns import DialogueEvent, Setting

Result = Literal["read", "changed", "error", "denied", "unknown", "repeat"]


class ToolSpec(Value, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolsOffered(Body, frozen=True):
    """The tools worker says what a kit holds, so that agent workers need none of its code or secrets."""

    type = "tools.offered"
    kit: str
    version: str
    tools: tuple[ToolSpec, ...]


class Call(Value, frozen=True):
    """One of the calls in a model's answer."""

    dialogue: str
    turn: int
    answer: str
    index: int
    tool: str

    @property
    def key(self) -> str:
        return f"{self.answer}.{self.index}"


class CallEvent(Body, frozen=True):
    call: Call

    @property
    def dialogue(self) -> str:
        return self.call.dialogue

    @property
    def turn(self) -> int:
        return self.call.turn


class ToolRequested(CallEvent, frozen=True):
    type = "tool.requested"
    signature: str
    """The same for calls with the same name and arguments."""
    setting: Setting
    is_persons_wish: bool = False
    unverified: bool = False
    approver: str | None = None


class ToolStarted(CallEvent, frozen=True):
    """A change outside is about to be made. Only the attempt that commits this may make it."""

    type = "tool.started"
    attempt: str


class ToolFinished(CallEvent, frozen=True):
    type = "tool.finished"
    result: Result
    text: str = ""
    same_as: str | None = None
    """The key of the earlier call whose result this repeats."""
    awaits: str | None = None
    """What the agent will be woken for."""


class ResultAccepted(CallEvent, frozen=True):
    type = "tool.result_accepted"
    event: str
    result: Result
    awaits: str | None = None


class SkillRequested(CallEvent, frozen=True):
    """Only the profile's own worker has its folder."""

    type = "skill.requested"
    profile: str
    skill: str


class ApprovalNeeded(CallEvent, frozen=True):
    type = "approval.needed"
    request: ToolRequested
    arguments: str
    approvers: Literal["asker", "members"]
    """Members, and admins where there are none, may always answer."""


class ApprovalOpened(CallEvent, frozen=True):
    type = "approval.opened"
    approval: str
    needed: ApprovalNeeded
    asker: str | None
    expires: int


class ApprovalAnswered(DialogueEvent, frozen=True):
    type = "approval.answered"
    approval: str
    granted: bool
    conversation: str
    """Where it was typed."""


class ApprovalExpired(DialogueEvent, frozen=True):
    type = "approval.expired"
    approval: str


class ApprovalClosed(DialogueEvent, frozen=True):
    type = "approval.closed"
    approval: str
    verdict: Literal["approved", "denied", "expired", "withdrawn"]
