"""Who the charter's names are on a platform. Each is looked up once, and then pinned."""

from bus.core import Bus
from schemas.envelope import Event
from schemas.events.chat import NamePinned
from services.platforms.model import Platform
from services.views.guests import PINS, pin_key

_ACTOR, _TRAIL = "worker:chat", "people"


async def pinned(bus: Bus, platform: Platform, name: str) -> str | None:
    key = pin_key(platform.name, name)
    if user := await bus.get(PINS, key):
        return user
    if (person := await platform.find_person(name)) is None:
        return None
    pin = NamePinned(platform=platform.name, name=name, user=person.id)
    await bus.publish(Event(pin, _TRAIL, _ACTOR), once=f"pin:{key}")
    return await bus.get(PINS, key)
