"""What `fleetbus doctor` asks of a bot account."""

from collections.abc import Awaitable, Iterable

from services.platforms.errors import PlatformError
from services.platforms.model import Check, Platform


async def diagnose(
    platform: Platform, *, channels: Iterable[str] = (), people: Iterable[str] = ()
) -> list[Check]:
    """Posts nothing. A failed sign-in is the only finding, since all the rest would follow from it."""
    try:
        me = await platform.me()
        permissions = await platform.check_permissions()
    except PlatformError as error:
        return [Check("sign-in", False, str(error))]
    return [
        Check("sign-in", True, f"Signed in as @{me.username}."),
        *permissions,
        await _check("socket", _socket(platform)),
        *[await _check(name, _channel(platform, name, me.username)) for name in channels],
        *[await _check(name, _person(platform, name)) for name in people],
    ]


async def _check(subject: str, finding: Awaitable[tuple[bool, str]]) -> Check:
    try:
        return Check(subject, *await finding)
    except PlatformError as error:
        return Check(subject, False, str(error))


async def _socket(platform: Platform) -> tuple[bool, str]:
    async with platform.listen():
        return True, "The socket for incoming messages opens."


async def _channel(platform: Platform, name: str, bot: str) -> tuple[bool, str]:
    if (room := await platform.find_room(name)) is None:
        return False, f"The bot is in no channel called {name}. Check the name, or type there: /invite @{bot}"
    if (await platform.room(room)).encrypted:
        return False, f"The bot cannot read {name}. Turn off end-to-end encryption there."
    return True, f"The bot is in {name}."


async def _person(platform: Platform, name: str) -> tuple[bool, str]:
    if (person := await platform.find_person(name)) is None:
        return False, f"Nobody has the user name or id '{name}'. Correct it in the charter."
    return True, f"{name} is {person.name} ({person.id})."
