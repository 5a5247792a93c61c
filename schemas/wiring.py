"""The one table of workers: where each runs, which events it gets, and the keys that order them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from schemas.charter import OPERATOR
from schemas.envelope import Address, AnyEvent, Body, Wiring
from schemas.events import (
    chat,
    examples,
    groups,
    handoffs,
    jobs,
    memories,
    messages,
    operations,
    tools,
    turns,
)

ROUTER, HANDOFF, NOTIFIER = "router", "handoff", "notifier"
CONVERSATION, TOOLS, AGENTS = "conversation", "tools", "agent:"
CRON, GROUP = "cron", "group"
INGRESS, CHAT, TRANSCRIBER = "ingress", "chat", "transcriber"

Recipients = Callable[[Any], list[Address]]


@dataclass(frozen=True)
class Role:
    process: Literal["edge", "core", "agent", "tools"]
    """The one of `up` that runs it, and so the secrets that it has."""
    source: str
    """`module:name` of a decider, or of what makes workers from a `Host`. Only its own process imports it."""
    inbox: Mapping[type[Body], Recipients] = field(default_factory=dict)
    """A class stands for its subclasses too."""


def agent_queue(profile: str) -> str:
    return AGENTS + profile


def step_key(dialogue: str, turn: int, step: str = "") -> str:
    """A stopped turn's steps never hold up the next one's, and a dead letter's key names its turn."""
    return f"{turn}|{step}|{dialogue}"


def turn_in(key: str) -> tuple[str, int]:
    turn, _, dialogue = key.split("|", 2)
    return dialogue, int(turn)


def nobody(_: Body) -> list[Address]:
    return []


def to(queue: str, key: str) -> Recipients:
    """In order among the events that agree in the field named by `key`."""
    return lambda data: [(queue, getattr(data, key))]


def the_handoff_writer(_: Body) -> list[Address]:
    """One key for all of it: ids are sequential, and no rule can race with another."""
    return [(HANDOFF, "all")]


def whoever_asked(data: handoffs.HandoffRefused | handoffs.HandoffRepeated) -> list[Address]:
    return [(NOTIFIER, data.conversation)] if data.conversation else []


def the_memory_keeper(data: memories.MemoryEvent) -> list[Address]:
    return [(CONVERSATION, f"memory:{data.profile}:{data.scope}")]


def reports_to(queue: str) -> Recipients:
    return lambda data: [(queue, data.to.key)] if data.to.queue == queue else []


def its_readers(data: messages.Said | chat.Relayed) -> list[Address]:
    """A conversation over HTTP is read from the log, and needs no delivery."""
    place = data.conversation
    is_delivered = messages.department_at(place) or chat.is_in_chat(place) or chat.person_on(place)
    return [(CHAT, place)] if is_delivered else []


def its_readers_and_webhook(data: messages.NoticePosted) -> list[Address]:
    """A key to a webhook, so that a dead one delays only itself."""
    return its_readers(data) + ([(NOTIFIER, f"webhook:{data.webhook}")] if data.webhook else [])


def _signs(conversation: str) -> list[Address]:
    """Reactions and typing keep their own order, and never hold up a reply."""
    return [(CHAT, f"signs|{conversation}")] if chat.is_in_chat(conversation) else []


def its_signs(data: Any) -> list[Address]:
    return _signs(data.conversation)


def its_turns_signs(data: turns.DialogueEvent) -> list[Address]:
    return _signs(turns.conversation_in(data.dialogue))


def _agent(profile: str, key: str) -> list[Address]:
    return [(agent_queue(profile), key)]


def _call_key(call: tools.Call) -> str:
    return step_key(call.dialogue, call.turn, call.key)


def the_turn_behind(data: operations.WorkFailed | operations.WorkRetried) -> list[Address]:
    is_a_step = data.queue == TOOLS or data.queue.startswith(AGENTS)
    # The router's requests to an agent worker belong to no turn, which their 0 says.
    return [(CONVERSATION, turn_in(data.key)[0])] if is_a_step and turn_in(data.key)[1] else []


def whoever_waits(data: operations.WorkFailed) -> list[Address]:
    """A turn reports its own failures. The notifier does not, since the report could fail in turn."""
    return [] if the_turn_behind(data) or data.queue in (NOTIFIER, CHAT) else [(NOTIFIER, data.event)]


ROLES = {
    "web": Role("edge", "services.web.server:make"),
    ROUTER: Role(
        "core",
        "services.router.worker:make",
        {
            messages.MessageReceived: to(ROUTER, "conversation"),
            messages.AgentMissed: to(ROUTER, "conversation"),
            examples.OwnerSuggested: to(ROUTER, "conversation"),
            operations.CharterApplied: lambda _: [(ROUTER, "charter")],
        },
    ),
    HANDOFF: Role(
        "core",
        "services.handoff:WORKER",
        {
            messages.MessageRouted: the_handoff_writer,
            handoffs.HandoffRequested: the_handoff_writer,
            handoffs.ChangeRequested: the_handoff_writer,
            handoffs.DeadlinePassed: the_handoff_writer,
            handoffs.WorkLeft: the_handoff_writer,
            # Only the handoff writer knows, with no race, whether a dropped department has open work.
            operations.CharterSubmitted: the_handoff_writer,
        },
    ),
    CONVERSATION: Role(
        "core",
        "services.conversation:WORKER",
        {
            turns.TurnRequested: to(CONVERSATION, "dialogue"),
            turns.AgentCommanded: to(CONVERSATION, "dialogue"),
            turns.TurnCancelled: to(CONVERSATION, "dialogue"),
            turns.ModelAnswered: to(CONVERSATION, "dialogue"),
            turns.ModelUnanswered: to(CONVERSATION, "dialogue"),
            turns.TurnReported: reports_to(CONVERSATION),
            tools.ToolFinished: to(CONVERSATION, "dialogue"),
            tools.ApprovalNeeded: to(CONVERSATION, "dialogue"),
            tools.ApprovalAnswered: to(CONVERSATION, "dialogue"),
            tools.ApprovalExpired: to(CONVERSATION, "dialogue"),
            memories.RememberingRequested: the_memory_keeper,
            memories.ForgettingRequested: the_memory_keeper,
            operations.WorkFailed: the_turn_behind,
            operations.WorkRetried: the_turn_behind,
        },
    ),
    CRON: Role(
        "core",
        "services.cron:WORKER",
        {
            jobs.JobRequested: to(CRON, "owner"),
            jobs.JobChangeRequested: to(CRON, "owner"),
            jobs.JobFellDue: to(CRON, "owner"),
            turns.TurnReported: reports_to(CRON),
            # The charter's routines are the operator's jobs.
            operations.CharterApplied: lambda _: [(CRON, OPERATOR)],
        },
    ),
    GROUP: Role(
        "core",
        "services.group:WORKER",
        {
            groups.DiscussionRequested: to(GROUP, "conversation"),
            groups.DiscussionCommanded: to(GROUP, "conversation"),
            turns.TurnReported: reports_to(GROUP),
        },
    ),
    "agent": Role(
        "agent",
        "services.agent.worker:make",
        {
            turns.ModelRequested: lambda data: _agent(data.profile, step_key(data.dialogue, data.turn)),
            tools.SkillRequested: lambda data: _agent(data.profile, _call_key(data.call)),
            examples.OwnerAsked: lambda data: _agent(data.profile, step_key(data.conversation, 0)),
            examples.EmbeddingsRequested: lambda data: _agent(data.profile, step_key(data.request, 0)),
        },
    ),
    TOOLS: Role(
        "tools",
        "services.tools.setup:make",
        {tools.ToolRequested: lambda data: [(TOOLS, _call_key(data.call))]},
    ),
    NOTIFIER: Role(
        "edge",
        "services.notifier:make",
        {
            handoffs.HandoffEvent: to(NOTIFIER, "handoff"),
            handoffs.HandoffRefused: whoever_asked,
            handoffs.HandoffRepeated: whoever_asked,
            operations.WorkFailed: whoever_waits,
            messages.NoticePosted: its_readers_and_webhook,
            messages.QuestionAsked: its_readers,
            messages.QuestionDropped: its_readers,
            turns.AgentReplied: its_readers,
            chat.FileSent: its_readers,
            chat.Relayed: its_readers,
            chat.PersonSought: lambda data: [(CHAT, f"person|{data.name}")],
            chat.MessageHeard: its_signs,
            messages.MessageReceived: its_signs,
            messages.MessageRouted: its_signs,
            groups.DiscussionEnded: its_signs,
            turns.TurnStarted: its_turns_signs,
            turns.TurnEnded: its_turns_signs,
        },
    ),
    INGRESS: Role("edge", "services.ingress:make", {chat.MessageHeard: to(INGRESS, "conversation")}),
    # A local model reads untrusted audio, so it goes where there are no secrets.
    TRANSCRIBER: Role(
        "core",
        "services.transcriber:make",
        {chat.TranscriptionRequested: to(TRANSCRIBER, "recording")},
    ),
    "archive": Role("core", "services.cli.records.keeper:make"),
}


def _recipients(body: type[Body]) -> Recipients:
    found = [role.inbox[kind] for role in ROLES.values() for kind in body.__mro__ if kind in role.inbox]
    if len(found) > 1:
        return lambda data: [address for recipients in found for address in recipients(data)]
    return found[0] if found else nobody


RECIPIENTS = {
    body: _recipients(body)
    for module in (messages, chat, examples, handoffs, turns, tools, memories, jobs, groups, operations)
    for body in vars(module).values()
    if isinstance(body, type) and issubclass(body, Body) and "type" in vars(body)
}
"""Every event, also one that no worker gets."""


def conversation_listing(conversation: str) -> str:
    return f"conversations:{conversation}"


def ticket_listing(ticket_id: str) -> str:
    return f"tickets:{ticket_id.casefold()}"


def listings(event: AnyEvent) -> Iterator[str]:
    data = event.data
    if isinstance(data, messages.Said):
        yield conversation_listing(data.conversation)
    elif isinstance(data, handoffs.HandoffOpened) and data.ticket_id:
        yield ticket_listing(data.ticket_id)


WIRING = Wiring(RECIPIENTS, listings)
