"""What a chat brings in beside a message's own text: files, names, and others' words in the thread."""

import re

from bus.codec import Stored
from bus.core import Bus
from schemas.envelope import AnyEvent
from schemas.events.chat import BackgroundRead, MessageHeard, PairingApproved, PairingRequested
from schemas.events.messages import MessageReceived
from schemas.events.operations import CharterSubmitted
from services.cli.records.redaction import Plan
from services.cli.records.sources import effects_of
from services.platforms.text import plain_name

# As services/ingress writes them.
_FILE = re.compile(r"\[The file .*\n((?s:.*))\n\[End of the file]")
_LINE = re.compile(r'^(?:\[unverified] )?(.+?)(?: \(guest\))?: (".*")$', re.MULTILINE)


async def add_files(bus: Bus, plan: Plan, message: Stored) -> None:
    for event in await effects_of(bus, message):
        if isinstance(event.data, BackgroundRead):
            plan.look_for(_FILE.findall(event.data.text), event.id)


class Traces:
    """A person's traces in events that are not their own. `note` takes the whole log."""

    def __init__(self, bus: Bus, plan: Plan, person: str) -> None:
        self._bus, self._plan, self._person = bus, plan, person
        self._names = {person}
        self._backgrounds: list[str] = []

    def note(self, event: AnyEvent) -> None:
        if isinstance(event.data, BackgroundRead):
            self._backgrounds.append(event.id)
        elif name := self._name_in(event):
            self._names.add(plain_name(name))

    async def add_backgrounds(self) -> None:
        """A thread names its writers only by the names that they go by. Its copy goes whole."""
        plan, log, names = self._plan, self._bus.log, {name.casefold() for name in self._names}
        for event_id in self._backgrounds:
            (event,) = await log.get([event_id])
            assert isinstance(event.data, BackgroundRead) and event.cause
            if contents := _FILE.findall(event.data.text):
                plan.look_for(contents if event.person == self._person else (), event_id)
            elif said := [
                words for name, words in _LINE.findall(event.data.text) if name.casefold() in names
            ]:
                (heard,) = await log.get([event.cause])
                assert isinstance(heard.data, MessageHeard)
                plan.sources[event_id] = False
                if any(quote.name.casefold() in names for quote in heard.data.quotes):
                    plan.sources[heard.id] = False
                plan.conversations.add(heard.data.conversation)
                plan.look_for((words[1:-1].replace('\\"', '"') for words in said), event_id)

    def _name_in(self, event: AnyEvent) -> str | None:
        match data := event.data:
            case CharterSubmitted(charter={"people": dict(people)}):
                return (people.get(self._person) or {}).get("name")
            case PairingRequested() | PairingApproved() if data.guest == self._person:
                self._plan.sources[event.id] = False
                return data.name
            case MessageReceived(posted=posted) if posted and event.actor == self._person:
                self._plan.look_for(filter(None, [posted.guest_name]), event.id)
                return posted.guest_name
        return None
