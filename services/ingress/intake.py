"""Reads what comes with a message, its thread so far, quotes and files, and then hands it to the router."""

from contextlib import suppress

from bus.core import Bus
from schemas import limits
from schemas.envelope import AnyEvent, Event
from schemas.errors import FleetError
from schemas.events.chat import BackgroundRead, MessageHeard, Place
from schemas.events.messages import NoticePosted
from services.ingress import files, threads
from services.ingress.gate import ACTOR
from services.ingress.roster import Rosters
from services.platforms.accounts import Accounts
from services.platforms.errors import Misconfigured, PlatformError, TryAgain, as_retry
from services.platforms.model import Platform
from services.platforms.text import plain_name
from services.views.places import READ_TO

PATIENCE_S = 120
"""After this the message goes on without what could not be fetched."""


class Intake:
    def __init__(self, bus: Bus, accounts: Accounts) -> None:
        self._bus, self._accounts = bus, accounts
        self._rosters: dict[str, Rosters] = {}
        self._files = files.Reader(bus)

    async def read(self, event: Event[MessageHeard]) -> list[AnyEvent]:
        key = Place.of(event.data.conversation).account
        rosters = self._rosters.setdefault(key, Rosters(self._bus, key))
        try:
            reading = _Reading(self._bus, self._accounts[key], event)
            await reading.thread(rosters)
            reading.quotes()
            await reading.files(self._files)
        except (TryAgain, Misconfigured) as error:
            raise as_retry(error) from None
        return await reading.outcome()


class _Reading:
    def __init__(self, bus: Bus, platform: Platform, event: Event[MessageHeard]) -> None:
        self._bus, self._platform, self._event, self._message = bus, platform, event, event.data.message
        self._background: dict[str, BackgroundRead] = {}
        self._spoken: list[str] = []
        self._shared: list[str] = []
        self._problems: list[str] = []
        self._unverified = False

    async def thread(self, rosters: Rosters) -> None:
        place, posted = Place.of(self._message.conversation), self._message.posted
        if not (place.thread and posted) or posted.is_command or posted.id == place.thread:
            return
        read_to = await self._bus.get(READ_TO, place.conversation) or 0
        try:
            said = await self._platform.thread(
                place.room, place.thread, limit=limits.THREAD_MESSAGES + 1, after_ms=read_to
            )
            roster = await rosters.current(self._platform)
        except FleetError as error:
            await self._give_up_on("The thread so far", error)
            return
        # The agent remembers its own words, once it has been here.
        missed = [m for m in said if m.sent_ms < posted.sent_ms and not (read_to and m.noise == "own")]
        if missed:
            is_cut = len(said) > limits.THREAD_MESSAGES
            text, self._unverified = await threads.so_far(missed, roster, is_cut=is_cut)
            self._background["thread"] = BackgroundRead(text=text)

    def quotes(self) -> None:
        if quotes := self._event.data.quotes:
            self._background["quotes"], self._unverified = BackgroundRead(text=threads.quoted(quotes)), True

    async def files(self, reader: files.Reader) -> None:
        attached = self._event.data.files
        if len(attached) > limits.FILES:
            self._problems.append(f"Only the first {limits.FILES} files of a message are read.")
        for index, file in enumerate(attached[: limits.FILES]):
            name = plain_name(file.name)
            try:
                if file.voice:
                    self._spoken.append(await reader.speech(self._platform, file, self._event, index))
                else:
                    self._background[f"file{index}"] = await reader.content(self._platform, file)
                    self._shared.append(name)
            except FleetError as error:
                await self._give_up_on(name, error)

    async def outcome(self) -> list[AnyEvent]:
        event, message = self._event, self._message
        notices: list[AnyEvent] = [
            event.then(NoticePosted(conversation=message.conversation, text=problem), ACTOR)
            for problem in self._problems
        ]
        # A recording may be anyone's, so it never gives a command.
        words = [message.text, *(spoken.lstrip("/! ") for spoken in self._spoken)]
        text = "\n".join(filter(None, words)) or ", ".join(f"(sent {name})" for name in self._shared)
        if not text:
            await self._mark_failed()
            return notices
        if self._problems:
            self._background["problems"] = BackgroundRead(text=f"[{' '.join(self._problems)}]")
        background = [await self._stored(name, each) for name, each in self._background.items()]
        changes = {"background": tuple(background), "unverified": self._unverified}
        received = message.model_copy(update=changes | {"text": text[: limits.TEXT_CHARS]})
        return [*notices, event.then(received, event.actor)]

    async def _mark_failed(self) -> None:
        """It goes no further, so no turn's end will replace its 👀."""
        room, posted = Place.of(self._message.conversation).room, self._message.posted
        if posted:
            with suppress(PlatformError):
                await self._platform.react(room, posted.id, "x")
                await self._platform.react(room, posted.id, "eyes", on=False)

    async def _stored(self, name: str, read: BackgroundRead) -> str:
        # An attempt after a crash may read something else, which must not pass for what is stored.
        once = f"background:{self._event.id}:{name}:{self._unverified}"
        return await self._bus.publish(self._event.then(read, ACTOR), once=once)

    async def _give_up_on(self, what: str, error: FleetError) -> None:
        is_recent = await self._bus.now() - self._event.time < PATIENCE_S * 1000
        if isinstance(error, Misconfigured) or (isinstance(error, TryAgain) and is_recent):
            raise error
        self._problems.append(f"{what} could not be read. {error}")
