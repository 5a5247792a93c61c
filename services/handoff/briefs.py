"""What code tells an agent about a handoff. The words of people and other agents follow each brief."""

from schemas.charter import Charter
from schemas.events.handoffs import HandoffOpened
from services.views.handoffs import Handoff


def receipt(charter: Charter, opened: HandoffOpened) -> str:
    standing = "waits for a person's approval" if opened.hold else "can start at once"
    return (
        f"Handed to {charter.label(opened.to)} as {opened.handoff}, where it {standing}. "
        "It is not done yet: you will be told when it is."
    )


def work(charter: Charter, handoff: Handoff) -> str:
    asker = charter.label(handoff.origin) if handoff.origin else charter.name_of(handoff.requester)
    return "\n".join(
        [
            f"{handoff.id} has been handed to you by {asker}: {handoff.title}",
            *([f"Ticket: {handoff.ticket_url or handoff.ticket_id}"] if handoff.ticket_id else []),
            *(f"Intake rule: {rule}" for rule in handoff.intake),
            "Do the work, and end it with complete_handoff. If you need to know more, use ask_requester. "
            "If you end your turn with neither, it goes to a person. Its context and comments:",
        ]
    )


def comment(charter: Charter, handoff: Handoff, author: str) -> str:
    return f"Carry on with {handoff.id}. {charter.name_of(author)} has commented on it:"


def news(charter: Charter, handoff: Handoff, *, is_question: bool) -> str:
    which, owner = f'{handoff.id} ("{handoff.title}")', charter.label(handoff.to)
    if is_question:
        return f"{owner} has a question about {which}, which a comment on it answers:"
    if handoff.status == "returned":
        duty = "The reply is yours: pass on the outcome"
        return f"{owner} has completed {which}. {duty}. Its resolution, and then what you had asked:"
    return f"{which}, with {owner}, has ended as {handoff.status}."
