"""Whether a message is for the fleet, and whether its author may speak to it. Nothing else is stored."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from math import inf

from prometheus_client import Counter

from bus.core import Bus
from bus.step import DEDUPE_S
from bus.views import State
from schemas import limits
from schemas.commands import parse_command
from schemas.envelope import Body, Event
from schemas.events.chat import Attachment, MessageHeard, Place
from schemas.events.messages import MessageReceived, NoticePosted, Posted
from schemas.wiring import INGRESS
from services.desk import pairing
from services.desk.caller import trail_of
from services.desk.quota import Quota
from services.ingress import awaiting
from services.ingress.roster import Roster, Rosters
from services.ingress.threads import quotes_in
from services.platforms.accounts import Accounts
from services.platforms.model import Message
from services.platforms.sockets import skipping_unreadable
from services.platforms.text import plain_name
from services.views.access import own_audience
from services.views.places import LINKS

ACTOR = "worker:ingress"

_MESSAGES = Counter("fleetbus_chat_messages", "Messages heard, by what came of them.", ["account", "verdict"])
_log = logging.getLogger(__name__)


class Gate:
    def __init__(self, bus: Bus, accounts: Accounts, key: str) -> None:
        self._bus, self._accounts, self._key = bus, accounts, key
        self._rosters = Rosters(bus, key)
        self._quota = Quota(limits.CHAT_MESSAGES_A_MINUTE, 60)
        self._encrypted: set[str] = set()

    async def prepare(self) -> None:
        await self._roster()

    async def sifted(self, messages: Sequence[Message]) -> list[Message]:
        """Without the asides in threads that the fleet was never called into. It takes one read."""
        places = [self._conversation(each) if is_aside(each) else None for each in messages]

        def read(state: State) -> list[Message]:
            state.need(*((LINKS, place) for place in set(places) if place))
            pairs = zip(messages, places, strict=True)
            return [message for message, place in pairs if not place or state.get(LINKS, place) is not None]

        kept = await self._bus.read(read)
        _MESSAGES.labels(self._key, "unaddressed").inc(len(messages) - len(kept))
        return kept

    async def hear(
        self, message: Message, *, sent_at: float = inf, is_next: Callable[[Message], bool] = lambda _: True
    ) -> None:
        """`sent_at` is on the bus's clock, for a message that is not live.

        `is_next` keeps a message for later if its room may still hold others from before it.
        """
        with skipping_unreadable(self._key):
            _MESSAGES.labels(self._key, await self._verdict(message, sent_at, is_next)).inc()

    async def _verdict(self, message: Message, sent_at: float, is_next: Callable[[Message], bool]) -> str:
        if message.noise == "encrypted" and message.room not in self._encrypted:
            self._encrypted.add(message.room)
            _log.warning("%s cannot read the room %s. Turn off its encryption.", self._key, message.room)
        if message.noise or message.author in self._accounts.bots:
            return message.noise or "bot"
        is_called = message.mentioned or message.kind == "direct"
        if not (is_called or message.thread):
            return "unaddressed"
        bus, conversation, is_command = self._bus, self._conversation(message), _is_command(message)
        roster = await self._roster()
        person = await roster.person(message.author)
        if person is None:
            return await self._refuse(message, conversation, roster) if is_called else "unaddressed"
        about = None
        if is_command and message.thread:
            about = await awaiting.subject(bus, conversation, roster.charter, person)
        if not (
            is_called or about or await awaiting.is_awaited(bus, conversation, person, is_command, sent_at)
        ):
            return "unaddressed"
        if (message.thread or message.kind == "direct") and not is_next(message):
            return "put_off"
        if not self._quota.admits(person, self._once(message), message.sent_ms / 1000):
            return await self._slow_down(message, conversation, person)
        data = await self._accepted(message, _received(message, conversation, roster, about))
        actor = ACTOR if isinstance(data, NoticePosted) else person
        event = Event(data, trail_of(self._once(message)), actor, person, own_audience(person))
        await bus.publish(event, once=self._once(message))
        return "accepted"

    async def _accepted(self, message: Message, received: MessageReceived) -> Body:
        conversation = received.conversation
        if len(message.text) > limits.TEXT_CHARS:
            text = f"That is longer than {limits.TEXT_CHARS:,} characters. Send less, or send it as a file."
            return NoticePosted(conversation=conversation, text=text)
        is_command = _is_command(message)
        files = () if is_command else tuple(Attachment(**asdict(each)) for each in message.files)
        quotes = () if is_command else quotes_in(message)
        needs_reading = files or quotes or (message.thread and not is_command)
        # A quick message must not overtake one of its conversation that is still being read.
        follows = received.unthreaded or message.thread
        if needs_reading or (follows and await awaiting.is_held(self._bus, INGRESS, [conversation])):
            return MessageHeard(message=received, files=files, quotes=quotes)
        return received

    async def _refuse(self, message: Message, conversation: str, roster: Roster) -> str:
        if message.kind == "direct" and roster.account.pairing:
            name, once = plain_name(message.author_name), self._once(message)
            await pairing.offer(self._bus, roster.account.platform, message.author, name, conversation, once)
        await self._drop(message)
        return "refused"

    async def _slow_down(self, message: Message, conversation: str, person: str) -> str:
        text = (
            f"You have sent more than {limits.CHAT_MESSAGES_A_MINUTE} messages in a minute. This one, and "
            "any more in the same minute, will not be read. Wait a minute, and then send them again."
        )
        notice = NoticePosted(conversation=conversation, text=text)
        once = f"too_many:{self._key}:{person}:{self._quota.period(message.sent_ms / 1000)}"
        await self._bus.publish(Event(notice, trail_of(once), ACTOR, person, own_audience(person)), once=once)
        await self._drop(message)
        return "too_many"

    async def _drop(self, message: Message) -> None:
        """Or a catch-up would bring it back, once its author is let in or the count is forgotten."""
        await self._bus.redis.set(self._bus.keys.once(self._once(message)), "", ex=DEDUPE_S, nx=True)

    async def _roster(self) -> Roster:
        return await self._rosters.current(self._accounts[self._key])

    def _conversation(self, message: Message) -> str:
        thread = message.thread or (None if message.kind == "direct" else message.id)
        return Place(self._key, message.room, thread).conversation

    def _once(self, message: Message) -> str:
        return f"heard:{self._key}:{message.room}:{message.id}"


def is_aside(message: Message) -> bool:
    """It is for the fleet only if it answers a question."""
    is_called = message.mentioned or message.kind == "direct"
    return bool(message.thread) and not (message.noise or is_called or _is_command(message))


def _is_command(message: Message) -> bool:
    return parse_command(message.text) is not None


def _unsaid(message: Message) -> str:
    """What a message with no words of its own stands for."""
    if message.files:
        return ""
    if message.quotes:
        return "See the quoted message."
    return "See the thread above." if message.thread else "!help"


def _received(message: Message, conversation: str, roster: Roster, about: str | None) -> MessageReceived:
    is_direct = message.kind == "direct"
    text = message.text or _unsaid(message)
    return MessageReceived(
        conversation=conversation,
        text=text,
        to=roster.addressee(message.room),
        room=None if is_direct else f"{roster.account.platform}:{message.room}",
        open_room=message.kind == "public",
        unthreaded=is_direct and not message.thread,
        about=about,
        posted=Posted(
            id=message.id,
            link=message.link,
            sent_ms=message.sent_ms,
            is_command=parse_command(text) is not None,
            guest_name=None if message.author in roster.people else plain_name(message.author_name),
        ),
    )
