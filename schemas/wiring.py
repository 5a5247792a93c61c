"""The one table of who receives which event, and under which key its order is kept."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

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


def the_handoff_writer(_: Body) -> list[Address]:
    """One key for all of it: ids are sequential, and no rule can race with another."""
    return [(HANDOFF, "all")]


def the_notifier(data: handoffs.HandoffEvent) -> list[Address]:
    return [(NOTIFIER, data.handoff)]


def whoever_asked(data: handoffs.HandoffRefused | handoffs.HandoffRepeated) -> list[Address]:
    return [(NOTIFIER, data.conversation)] if data.conversation else []


def its_dialogue(data: turns.DialogueEvent | tools.CallEvent) -> list[Address]:
    return [(CONVERSATION, data.dialogue)]


def the_memory_keeper(data: memories.MemoryEvent) -> list[Address]:
    return [(CONVERSATION, f"memory:{data.profile}:{data.scope}")]


def the_dispatcher(data: jobs.JobEvent) -> list[Address]:
    return [(CRON, data.owner)]


def its_group(data: groups.GroupEvent) -> list[Address]:
    return [(GROUP, data.conversation)]


def its_readers(data: messages.Said | chat.Relayed) -> list[Address]:
    """A conversation over HTTP is read from the log, and needs no delivery."""
    to = data.conversation
    return [(CHAT, to)] if to.startswith("@") or chat.is_in_chat(to) or chat.person_on(to) else []


def its_readers_and_webhook(data: messages.NoticePosted) -> list[Address]:
    """A key to a webhook, so that a dead one delays only itself."""
    return its_readers(data) + ([(NOTIFIER, f"webhook:{data.webhook}")] if data.webhook else [])


def _signs(conversation: str) -> list[Address]:
    """Reactions and typing keep their own order, and never hold up a reply."""
    return [(CHAT, f"signs|{conversation}")] if chat.is_in_chat(conversation) else []


def its_signs(data: turns.DialogueEvent) -> list[Address]:
    return _signs(turns.conversation_in(data.dialogue))


def _call_key(call: tools.Call) -> str:
    return step_key(call.dialogue, call.turn, call.key)


def the_turn_behind(data: operations.WorkFailed | operations.WorkRetried) -> list[Address]:
    is_a_step = data.queue == TOOLS or data.queue.startswith(AGENTS)
    # The router's requests to an agent worker belong to no turn, which their 0 says.
    return [(CONVERSATION, turn_in(data.key)[0])] if is_a_step and turn_in(data.key)[1] else []


def whoever_waits(data: operations.WorkFailed) -> list[Address]:
    """The notifier is not asked to report its own failures, which could fail in turn."""
    return the_turn_behind(data) or ([] if data.queue in (NOTIFIER, CHAT) else [(NOTIFIER, data.event)])


RECIPIENTS: dict[type[Body], Callable[[Any], Iterable[Address]]] = {
    messages.MessageReceived: lambda data: [(ROUTER, data.conversation), *_signs(data.conversation)],
    messages.MessageRouted: lambda data: the_handoff_writer(data) + _signs(data.conversation),
    messages.AgentChosen: nobody,
    messages.AgentMissed: lambda data: [(ROUTER, data.conversation)],
    messages.QuestionAsked: its_readers,
    messages.QuestionDropped: its_readers,
    messages.NoticePosted: its_readers_and_webhook,
    messages.WebhookDelivered: nobody,
    chat.MessageHeard: lambda data: [(INGRESS, data.conversation), *_signs(data.conversation)],
    chat.BackgroundRead: nobody,
    chat.TranscriptionRequested: lambda data: [(TRANSCRIBER, data.recording)],
    chat.Transcribed: nobody,
    chat.FileSent: its_readers,
    chat.Relayed: its_readers,
    chat.Delivered: nobody,
    chat.PersonSought: lambda data: [(CHAT, f"person|{data.name}")],
    chat.PersonFound: nobody,
    chat.NamePinned: nobody,
    chat.PairingRequested: nobody,
    chat.PairingExpired: nobody,
    chat.PairingApproved: nobody,
    chat.PairingRevoked: nobody,
    examples.ExamplesTaught: nobody,
    examples.ExamplesForgotten: nobody,
    examples.OwnerAsked: lambda data: [(agent_queue(data.profile), step_key(data.conversation, 0))],
    examples.OwnerSuggested: lambda data: [(ROUTER, data.conversation)],
    examples.EmbeddingsRequested: lambda data: [(agent_queue(data.profile), step_key(data.request, 0))],
    examples.EmbeddingsMade: nobody,
    handoffs.HandoffRequested: the_handoff_writer,
    handoffs.ChangeRequested: the_handoff_writer,
    handoffs.DeadlinePassed: the_handoff_writer,
    handoffs.WorkLeft: the_handoff_writer,
    handoffs.HandoffRefused: whoever_asked,
    handoffs.HandoffRepeated: whoever_asked,
    handoffs.HandoffOpened: the_notifier,
    handoffs.HandoffApproved: the_notifier,
    handoffs.HandoffRejected: the_notifier,
    handoffs.HandoffReassigned: the_notifier,
    handoffs.HandoffClaimed: the_notifier,
    handoffs.HandoffCompleted: the_notifier,
    handoffs.HandoffClosed: the_notifier,
    handoffs.HandoffCancelled: the_notifier,
    handoffs.HandoffReopened: the_notifier,
    handoffs.HandoffCommented: the_notifier,
    handoffs.HandoffReminded: the_notifier,
    handoffs.HandoffEscalated: the_notifier,
    handoffs.HandoffStalled: the_notifier,
    handoffs.HandoffGivenUp: the_notifier,
    turns.TurnRequested: its_dialogue,
    turns.AgentCommanded: its_dialogue,
    turns.TurnCancelled: its_dialogue,
    turns.TurnQueued: nobody,
    turns.TurnStarted: its_signs,
    turns.ModelRequested: lambda data: [(agent_queue(data.profile), step_key(data.dialogue, data.turn))],
    turns.ModelAnswered: its_dialogue,
    turns.ModelUnanswered: its_dialogue,
    turns.AnswerAccepted: nobody,
    turns.HistoryCompacted: nobody,
    turns.AgentReplied: its_readers,
    turns.TurnEnded: its_signs,
    turns.Delegated: nobody,
    turns.DelegateHeard: nobody,
    turns.TurnReported: lambda data: [(data.to.queue, data.to.key)],
    turns.ChatOpened: nobody,
    tools.ToolsOffered: nobody,
    tools.ToolRequested: lambda data: [(TOOLS, _call_key(data.call))],
    tools.ToolStarted: nobody,
    tools.ToolFinished: its_dialogue,
    tools.ResultAccepted: nobody,
    tools.SkillRequested: lambda data: [(agent_queue(data.profile), _call_key(data.call))],
    tools.ApprovalNeeded: its_dialogue,
    tools.ApprovalOpened: nobody,
    tools.ApprovalAnswered: its_dialogue,
    tools.ApprovalExpired: its_dialogue,
    tools.ApprovalClosed: nobody,
    memories.RememberingRequested: the_memory_keeper,
    memories.ForgettingRequested: the_memory_keeper,
    memories.MemoryKept: nobody,
    memories.MemoryForgotten: nobody,
    jobs.JobRequested: the_dispatcher,
    jobs.JobChangeRequested: the_dispatcher,
    jobs.JobFellDue: the_dispatcher,
    jobs.JobRefused: nobody,
    jobs.JobCreated: nobody,
    jobs.JobPaused: nobody,
    jobs.JobResumed: nobody,
    jobs.JobRemoved: nobody,
    jobs.RunStarted: nobody,
    jobs.RunSkipped: nobody,
    jobs.RunEnded: nobody,
    groups.DiscussionRequested: its_group,
    groups.DiscussionCommanded: its_group,
    groups.DiscussionStarted: nobody,
    groups.FloorGiven: nobody,
    groups.MemberHeard: nobody,
    groups.DiscussionEnded: lambda data: _signs(data.conversation),
    # Only the handoff writer knows, with no race, whether a dropped department has open work.
    operations.CharterSubmitted: the_handoff_writer,
    # The charter's routines are the operator's jobs.
    operations.CharterApplied: lambda _: [(CRON, OPERATOR), (ROUTER, "charter")],
    operations.CharterRefused: nobody,
    operations.TokenCreated: nobody,
    operations.TokenRevoked: nobody,
    operations.WorkFailed: whoever_waits,
    operations.WorkRetried: the_turn_behind,
    operations.WorkDropped: nobody,
    operations.TextErased: nobody,
}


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
