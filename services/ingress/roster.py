"""One version of the charter, with its names turned into one account's ids."""

import logging
import time
from dataclasses import dataclass

from bus.core import Bus
from schemas.charter import Charter
from schemas.errors import FleetError
from schemas.events.chat import guest
from schemas.platforms import Account
from services.platforms.directory import pinned
from services.platforms.errors import Refused
from services.platforms.model import Platform
from services.views.charters import current_charter
from services.views.guests import PAIRED, PINS, allowlist, is_open, people_on, pin_key

# A name that was not found may be an account or a channel that is yet to be made.
_LOOK_AGAIN_S = 60

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Roster:
    bus: Bus
    charter: Charter
    account: Account
    people: dict[str, str]
    """The charter's people, by their ids on the platform."""
    allowed: frozenset[str]
    groups: dict[str, str]
    """The charter's groups, by their rooms."""
    stale_at: float

    async def person(self, user: str) -> str | None:
        """Who this is to the fleet, if they may use it."""
        if user in self.people:
            return self.people[user]
        visitor = guest(self.account.platform, user)
        is_allowed = user in self.allowed or is_open(self.charter, self.account)
        return visitor if is_allowed or await self.bus.get(PAIRED, visitor) is not None else None

    def addressee(self, room: str) -> str | None:
        return self.charter.speaker(self.account) or self.groups.get(room)


class Rosters:
    def __init__(self, bus: Bus, key: str) -> None:
        self._bus, self._key = bus, key
        self._latest: Roster | None = None

    async def current(self, platform: Platform) -> Roster:
        """The charter is read each time, so that a change holds from the next message."""
        charter, latest = await self._bus.read(current_charter), self._latest
        if not latest or latest.charter.version != charter.version or latest.stale_at < time.monotonic():
            latest = self._latest = await self._resolve(charter, platform)
        return latest

    async def _user(self, platform: Platform, name: str) -> str | None:
        """One name that the platform will not look up must not shut everyone else out."""
        try:
            return await pinned(self._bus, platform, name)
        except Refused as error:
            _log.warning("%s cannot look up %s: %s", self._key, name, error)
            return None

    async def _resolve(self, charter: Charter, platform: Platform) -> Roster:
        if (account := charter.platforms.accounts.get(self._key)) is None:
            raise FleetError(f"The fleet's charter has no account {self._key}. Run: fleetbus apply")
        people, listed = people_on(charter, platform.name), allowlist(charter, account)
        pins = await self._bus.all(PINS)
        users = {
            name: pins.get(pin_key(platform.name, name)) or await self._user(platform, name)
            for name in (*people.values(), *listed)
        }
        channels = {
            name: group.channel.partition(":")[2]
            for name, group in charter.groups.items()
            if group.channel and group.channel.startswith(platform.name) and not account.profile
        }
        rooms = {channel: await platform.find_room(channel) for channel in channels.values()}
        if unknown := [name for name, found in (*users.items(), *rooms.items()) if not found]:
            _log.warning("%s knows no %s. Run: fleetbus doctor", self._key, ", ".join(unknown))
        return Roster(
            self._bus,
            charter,
            account,
            people={user: person for person, name in people.items() if (user := users[name])},
            allowed=frozenset(user for name in listed if (user := users[name])),
            groups={room: group for group, channel in channels.items() if (room := rooms[channel])},
            stale_at=time.monotonic() + (_LOOK_AGAIN_S if unknown else float("inf")),
        )
