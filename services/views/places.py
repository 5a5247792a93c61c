"""The threads and direct messages that the fleet is in. Many replicas write here, so no fold reads."""

from dataclasses import replace

from bus.views import State, Table, View
from schemas.charter import Charter
from schemas.envelope import Event
from schemas.events.chat import Delivered, Place
from schemas.events.messages import MessageReceived

LINKS = Table("places:links", str)
"""Each conversation that a person has called the fleet into."""
READ_TO = Table("places:read", int)
"""How far each has been read, on its platform's clock."""
SUBJECTS = Table("places:subjects", str)
"""The handoff or approval of each thread that the fleet has opened."""
ANCHORS = Table("places:anchors", str)
"""The conversation of that thread, by `anchor_key`."""
_GUEST_NAMES = Table("places:guests", str)


def anchor_key(room: Place, subject: str) -> str:
    return f"{subject}|{replace(room, thread=None).conversation}"


def name_of(state: State, charter: Charter, actor: str) -> str:
    """A guest chooses their own name, so it never passes for one in the charter."""
    name = state.get(_GUEST_NAMES, actor) if "@" in actor else None
    return f"{name} (guest)" if name else charter.name_of(actor)


def _evolve(state: State, event: Event[MessageReceived | Delivered]) -> None:
    match data := event.data:
        case Delivered(to=str(conversation), about=str(subject)):
            state.put(SUBJECTS, conversation, subject)
            state.put(ANCHORS, anchor_key(Place.of(conversation), subject), conversation)
        case MessageReceived(posted=posted) if posted:
            state.put(LINKS, data.conversation, posted.link)
            if not posted.is_command:
                state.put(READ_TO, data.conversation, posted.sent_ms)
            if posted.guest_name:
                state.put(_GUEST_NAMES, event.actor, posted.guest_name)


VIEW = View((MessageReceived, Delivered), _evolve)
