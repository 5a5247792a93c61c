"""The room behind a department's channel or a person's direct line, and the account that speaks there."""

from bus.core import Bus
from bus.handlers import Hopeless
from schemas.charter import Charter
from schemas.events.chat import Place
from services.platforms.accounts import Accounts
from services.platforms.directory import pinned


class Destinations:
    def __init__(self, bus: Bus, accounts: Accounts) -> None:
        self._bus, self._accounts = bus, accounts
        self._rooms: dict[tuple[str, str], str] = {}

    def forget(self) -> None:
        self._rooms.clear()

    async def channel(self, charter: Charter, channel: str, department: str) -> Place | None:
        platform, _, name = channel.partition(":")
        if not (keys := charter.accounts_for(department, platform)):
            return None
        for key in keys:
            if room := self._rooms.get((key, channel)) or await self._accounts[key].find_room(name):
                self._rooms[key, channel] = room
                return Place(key, room)
        raise Hopeless(f"No bot is in {channel}, the channel of '{department}'. Invite one, and retry this.")

    async def direct(self, charter: Charter, person: str, speaker: str) -> Place | None:
        for key in charter.accounts_for(speaker.removeprefix("agent:")):
            if user := await self._user(charter, key, person):
                if (key, user) not in self._rooms:
                    self._rooms[key, user] = await self._accounts[key].open_dm(user)
                return Place(key, self._rooms[key, user])
        return None

    async def _user(self, charter: Charter, key: str, person: str) -> str | None:
        platform = charter.platforms.accounts[key].platform
        if person not in charter.people:
            user, _, guest_of = person.rpartition("@")
            return user if guest_of == platform else None
        if not (name := getattr(charter.people[person], platform)):
            return None
        if user_id := await pinned(self._bus, self._accounts[key], name):
            return user_id
        raise Hopeless(f"{platform} has no user '{name}'. Correct '{person}' in the charter, and retry this.")
