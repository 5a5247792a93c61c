"""Chat commands. They start with `/`, or with `!` since chat clients keep `/` for themselves."""

import re
from dataclasses import dataclass

from schemas.envelope import AnyEvent, Event
from schemas.events.handoffs import VERBS, ChangeRequested, Verb, handoff_id
from schemas.events.messages import MessageReceived, NoticePosted, QuestionDropped
from services.views.threads import Thread

ROUTER = "worker:router"

HELP = """Say what you need, and it goes to the department that owns it. Commands:
/approve, /reject, /claim, /complete, /close, /cancel, /reopen, /comment H-42 [note]
/reassign H-42 DEPARTMENT [note]
/stop drops the question that waits for your answer
/new starts a new request in this conversation"""

_COMMAND = re.compile(r"[/!]([a-z]+)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Command:
    name: str
    rest: str


def parse(text: str) -> Command | None:
    """Only known words count, so `/etc/hosts is wrong` and `!urgent` are requests."""
    match = _COMMAND.fullmatch(text.strip())
    if match and match[1].lower() in (*VERBS, "help", "stop", "new", "reset"):
        return Command(match[1].lower(), match[2] or "")
    return None


def run(command: Command, event: Event[MessageReceived], thread: Thread | None) -> AnyEvent:
    conversation = event.data.conversation
    for verb in VERBS:
        if verb == command.name:
            return _change(verb, command.rest, event)
    if command.name == "help":
        return _notice(event, HELP)
    if command.name == "stop" and not (thread and thread.waiting):
        return _notice(event, "Nothing is under way here.")
    text = (
        "Stopped: that request goes nowhere."
        if command.name == "stop"
        else "The next message is a new request."
    )
    return event.then(QuestionDropped(conversation=conversation, text=text), ROUTER)


def _change(verb: Verb, rest: str, event: Event[MessageReceived]) -> AnyEvent:
    words = rest.split(None, 2 if verb == "reassign" else 1)
    if not words or not (handoff := handoff_id(words.pop(0))):
        return _notice(event, f"Name the handoff, as in: /{verb} H-42")
    to = words.pop(0) if verb == "reassign" and words else None
    note = words[0] if words else None
    request = ChangeRequested(
        handoff=handoff, verb=verb, note=note, to=to, conversation=event.data.conversation
    )
    return event.then(request, event.actor)


def _notice(event: Event[MessageReceived], text: str) -> AnyEvent:
    return event.then(NoticePosted(conversation=event.data.conversation, text=text), ROUTER)
