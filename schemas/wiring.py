"""The one table of who receives which event, and under which key its order is kept."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from schemas.envelope import Address, AnyEvent, Body, Wiring
from schemas.events import handoffs, messages, operations

ROUTER, HANDOFF, NOTIFIER = "router", "handoff", "notifier"


def nobody(_: Body) -> list[Address]:
    return []


def the_handoff_writer(_: Body) -> list[Address]:
    """One key for all of it: ids are sequential, and no rule can race with another."""
    return [(HANDOFF, "all")]


def the_notifier(data: handoffs.HandoffEvent) -> list[Address]:
    return [(NOTIFIER, data.handoff)]


def whoever_asked(data: handoffs.HandoffRefused | handoffs.HandoffRepeated) -> list[Address]:
    return [(NOTIFIER, data.conversation)] if data.conversation else []


RECIPIENTS: dict[type[Body], Callable[[Any], Iterable[Address]]] = {
    messages.MessageReceived: lambda data: [(ROUTER, data.conversation)],
    messages.MessageRouted: the_handoff_writer,
    messages.QuestionAsked: nobody,
    messages.QuestionDropped: nobody,
    # A key to a webhook, so that a dead one delays only itself.
    messages.NoticePosted: lambda data: [(NOTIFIER, f"webhook:{data.webhook}")] if data.webhook else [],
    messages.WebhookDelivered: nobody,
    handoffs.HandoffRequested: the_handoff_writer,
    handoffs.ChangeRequested: the_handoff_writer,
    handoffs.DeadlinePassed: the_handoff_writer,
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
    # Only the handoff writer knows, with no race, whether a dropped department has open work.
    operations.CharterSubmitted: the_handoff_writer,
    operations.CharterApplied: nobody,
    operations.CharterRefused: nobody,
    operations.TokenCreated: nobody,
    operations.TokenRevoked: nobody,
    # The notifier is not asked to report its own failures, which could fail in turn.
    operations.WorkFailed: lambda data: [] if data.queue == NOTIFIER else [(NOTIFIER, data.event)],
    operations.WorkRetried: nobody,
    operations.WorkDropped: nobody,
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
