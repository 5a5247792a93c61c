"""What the fleet needs of a chat platform, and what it gets back."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass as validated

RoomKind = Literal["public", "private", "group", "direct"]
"""Two kinds of channel, a direct message among several people, and one between a person and the bot."""

Noise = Literal["own", "bot", "system", "unjoined", "edited", "resent", "encrypted"]

Emoji = Literal["eyes", "white_check_mark", "x"]

# An odd value is refused where its frame is parsed, and so skipped. Later it would end the connection.
# With a bound on length, half a character is refused too.
_CHECKED = ConfigDict(defer_build=True, str_min_length=0)


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    username: str
    name: str


@dataclass(frozen=True, slots=True)
class Room:
    id: str
    kind: RoomKind
    name: str = ""
    topic: str = ""
    encrypted: bool = False


@validated(frozen=True, slots=True, config=_CHECKED)
class File:
    """Its name, type and size are what the sender claims."""

    name: str
    media_type: str
    size: int
    url: str
    voice: bool


@validated(frozen=True, slots=True, config=_CHECKED)
class Quote:
    """A message inside another, quoted or forwarded. Whoever sends it can have made it up."""

    name: str
    text: str


@validated(frozen=True, slots=True, config=_CHECKED)
class Message:
    """It may arrive more than once. Its room and id together identify it."""

    id: str
    room: str
    kind: RoomKind
    thread: str | None
    """The id of the thread's first message, on replies only."""
    author: str
    author_name: str
    """For display only. On Slack it is the id, unless the message is for the bot or read by `thread`."""
    text: str
    """Without the mention of the bot."""
    mentioned: bool
    files: tuple[File, ...]
    link: str
    """It still works after `post` has rendered it, and shows nothing to those outside the room."""
    sent_ms: int
    changed_ms: int
    """On the platform's clock, which `missed` goes by."""
    noise: Noise | None = None
    """Why this is not something new that a person said where the bot is a member."""
    pressed: bool = False
    """A button was pressed: `text` is its command, and there is no message to react to."""
    quotes: tuple[Quote, ...] = ()
    may_overtake: bool = False
    """Another connection is open, and an earlier message may have gone there."""


@dataclass(frozen=True, slots=True)
class Page:
    messages: Sequence[Message]
    more: Callable[[], Awaitable["Page"]] | None = None
    """Fetches the next page, also after an empty one. After `TryAgain`, call it again."""


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    command: str


@dataclass(frozen=True, slots=True)
class Check:
    subject: str
    ok: bool
    detail: str
    """What was found and, if that is wrong, the fix."""


class Platform(Protocol):
    """One bot account. Nothing is retried: a call that fails raises a `PlatformError`."""

    name: str
    has_buttons: bool
    drops_repeats: bool
    """`post` needs no `tried_ms`."""
    spreads_messages: bool = False
    """Each message goes to only one of an account's connections, so two would lose their order."""

    async def me(self) -> Person: ...

    async def now_ms(self) -> int:
        """The platform's clock, rounded down to a second."""

    def listen(self) -> AbstractAsyncContextManager[AsyncIterator[Message]]:
        """One connection. Once it is entered nothing is missed, so catch up after that.

        The messages end only in an error: `TryAgain` when the socket closes or falls silent.
        Slack is told that a message arrived when the next one is asked for.
        """

    async def rooms(self) -> list[str]:
        """The ids of all rooms that the bot is in, direct messages included."""

    async def missed(self, room: str, since_ms: int) -> Page:
        """What was said in a room and its threads: oldest first within the room, and within each thread."""

    async def thread(self, room: str, thread: str, *, limit: int, after_ms: int = 0) -> list[Message]:
        """A thread's first message and its latest replies, oldest first: at most `limit` in all."""

    async def room(self, room: str) -> Room: ...

    async def find_room(self, name: str) -> str | None:
        """The id of a channel that the bot is in, from its name or id."""

    async def find_person(self, name: str) -> Person | None:
        """From a user name or id, never from a display name, which anyone can take."""

    async def open_dm(self, person: str) -> str:
        """The id of the bot's room with the person who has this id."""

    async def limit(self) -> int:
        """The greatest `size` of a message."""

    def size(self, markdown: str) -> int: ...

    async def post(
        self,
        room: str,
        markdown: str,
        *,
        key: str,
        thread: str | None = None,
        buttons: Sequence[Button] = (),
        tried_ms: int | None = None,
    ) -> str:
        """Posts one message that pings nobody, and returns its id.

        A `key` is posted once in a room, provided that each attempt after the first, also after a crash,
        gives as `tried_ms` a time no later than the first.
        """

    async def upload(
        self, room: str, name: str, content: bytes, *, thread: str | None = None, tried_ms: int | None = None
    ) -> None:
        """Files take no key, so with `tried_ms` one of the same name and size counts as this one."""

    async def download(self, file: File, *, max_bytes: int) -> bytes: ...

    async def react(self, room: str, message: str, emoji: Emoji, *, on: bool = True) -> None: ...

    def typing(self, room: str, *, thread: str | None = None, on: bool = True) -> None:
        """Never waits or fails. Repeat it every 10 seconds. Slack has no such sign for bots."""

    async def set_topic(self, room: str, topic: str) -> None: ...

    async def check_permissions(self) -> list[Check]: ...

    async def aclose(self) -> None: ...
