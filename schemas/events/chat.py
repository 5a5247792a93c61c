"""The fleet in a chat: where a conversation is, who people are there, and what was delivered."""

from dataclasses import dataclass
from urllib.parse import quote, unquote

from schemas.envelope import Body, Value
from schemas.events.messages import MessageReceived, Said, direct_line, holder_of
from schemas.platforms import PLATFORMS

_PLACES = tuple(f"{platform}{mark}" for platform in PLATFORMS for mark in ":/")


@dataclass(frozen=True)
class Place:
    """A room or a thread in it, as one bot account sees it."""

    account: str
    room: str
    thread: str | None = None

    @property
    def conversation(self) -> str:
        """No person's id holds a `:`, so nobody can write to it from another interface."""
        # A Rocket.Chat client chooses its messages' ids.
        return f"{self.account}:{self.room}~{quote(self.thread or '', safe='')}"

    @classmethod
    def of(cls, conversation: str) -> "Place":
        account, _, rest = conversation.partition(":")
        room, _, thread = rest.partition("~")
        return cls(account, room, unquote(thread) or None)


def is_in_chat(conversation: str) -> bool:
    return conversation.startswith(_PLACES)


def person_on(conversation: str) -> str | None:
    """Whose direct line this is."""
    person = holder_of(conversation)
    return person if conversation == direct_line(person) and not is_in_chat(conversation) else None


def guest(platform: str, user: str) -> str:
    """The id of someone who is not in the charter, where no id holds an `@`."""
    return f"{user}@{platform}"


class Attachment(Value, frozen=True):
    """All of it is what the sender claims."""

    name: str
    media_type: str
    size: int
    url: str
    voice: bool


class Quoted(Value, frozen=True):
    """A message that was quoted or forwarded, as its sender gives it."""

    name: str
    text: str


class MessageHeard(Body, frozen=True):
    """An allowed person's message, whose thread, quotes or files must be read before it is routed."""

    type = "message.heard"
    starts_work = MessageReceived.starts_work
    message: MessageReceived
    files: tuple[Attachment, ...] = ()
    quotes: tuple[Quoted, ...] = ()

    @property
    def conversation(self) -> str:
        return self.message.conversation


class BackgroundRead(Body, frozen=True):
    """A thread so far, or a file, as an agent is given it."""

    type = "message.background_read"
    text: str
    image: str | None = None
    """A JPEG, in base 64."""


class TranscriptionRequested(Body, frozen=True):
    type = "transcription.requested"
    recording: str
    """Where the audio waits. It is never in the log."""
    name: str


class Transcribed(Body, frozen=True):
    type = "transcription.finished"
    text: str = ""
    problem: str | None = None


class FileSent(Said, frozen=True):
    """Its `text` is the file's content."""

    type = "agent.file_sent"
    role = "agent"
    name: str


class Relayed(Body, frozen=True):
    """What was said to a department with no channel goes to one of its members."""

    type = "chat.relayed"
    conversation: str
    said: str


class Delivered(Body, frozen=True):
    type = "chat.delivered"
    to: str | None
    """The conversation of the room or thread. There is none for someone who is on no platform."""
    about: str | None = None
    """The handoff or approval for which it has opened that thread."""


class PersonSought(Body, frozen=True):
    """Only the notifier can ask a platform."""

    type = "person.sought"
    account: str
    name: str


class PersonFound(Body, frozen=True):
    type = "person.found"
    user: str | None
    name: str = ""


class NamePinned(Body, frozen=True):
    """A user name in the charter keeps this meaning, whoever takes the name later."""

    type = "person.pinned"
    platform: str
    name: str
    user: str


class PairingEvent(Body, frozen=True):
    guest: str


class PairingRequested(PairingEvent, frozen=True):
    type = "pairing.requested"
    code: str
    name: str
    conversation: str
    expires: int


class PairingExpired(PairingEvent, frozen=True):
    type = "pairing.expired"


class PairingApproved(PairingEvent, frozen=True):
    type = "pairing.approved"
    name: str


class PairingRevoked(PairingEvent, frozen=True):
    type = "pairing.revoked"
