"""Who may use the fleet at all, and who is who on each platform."""

from bus.views import State, Table, View
from schemas.charter import OPERATOR, Charter
from schemas.envelope import Event
from schemas.events import chat
from schemas.platforms import Account

PINS = Table("guests:pins", str)
"""The platform's id for each name in the charter, by `pin_key`."""
PENDING = Table("guests:pending", chat.PairingRequested)
PAIRED = Table("guests:paired", chat.PairingApproved)


def pin_key(platform: str, name: str) -> str:
    return f"{platform}:{name.removeprefix('@')}"


def people_on(charter: Charter, platform: str) -> dict[str, str]:
    """What the charter calls each of its people there."""
    return {key: name for key, person in charter.people.items() if (name := getattr(person, platform))}


def allowlist(charter: Charter, account: Account) -> list[str]:
    everywhere = (entry.partition(":") for entry in charter.platforms.allow)
    return [*account.allow, *(name for platform, _, name in everywhere if platform == account.platform)]


def is_open(charter: Charter, account: Account) -> bool:
    return charter.platforms.allow_all or account.allow_all


def is_admitted(state: State, charter: Charter, person: str) -> bool:
    is_served = bool(_accounts_of(charter, person))
    return is_listed(state, charter, person) or (is_served and state.get(PAIRED, person) is not None)


def is_listed(state: State, charter: Charter, person: str) -> bool:
    """Whether the charter itself lets them in, with no pairing."""
    accounts = _accounts_of(charter, person)
    if person == OPERATOR or person in charter.people or any(is_open(charter, each) for each in accounts):
        return True
    user, _, platform = person.rpartition("@")
    names = [pin_key(platform, name) for account in accounts for name in allowlist(charter, account)]
    state.need(*((PINS, name) for name in names))
    return any(state.get(PINS, name) == user for name in names)


def _accounts_of(charter: Charter, guest: str) -> list[Account]:
    return [each for each in charter.platforms.accounts.values() if each.platform == guest.rpartition("@")[2]]


def _evolve(state: State, event: Event[chat.NamePinned | chat.PairingEvent]) -> None:
    data = event.data
    if isinstance(data, chat.NamePinned):
        state.put(PINS, pin_key(data.platform, data.name), data.user)
        return
    state.put(PENDING, data.guest, data if isinstance(data, chat.PairingRequested) else None)
    if isinstance(data, chat.PairingApproved | chat.PairingRevoked):
        state.put(PAIRED, data.guest, data if isinstance(data, chat.PairingApproved) else None)


VIEW = View((chat.NamePinned, chat.PairingEvent), _evolve)
