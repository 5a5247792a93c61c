"""The dead letters, for admins."""

from typing import Any

from bus import dead_letters
from bus.dead_letters import LETTERS
from schemas.envelope import position
from schemas.errors import FleetError
from services.desk import lookup
from services.desk.caller import Caller, iso
from services.views.adoption import DEAD_LETTERS

SHOWN = 50


async def newest(caller: Caller) -> dict[str, Any]:
    _check_admin(caller)
    bus = caller.bus
    letters = [
        {"id": dead_letters.letter_id(each), "time": iso(position(each.event)[0]), **each.model_dump()}
        for each in await lookup.first(bus, LETTERS, [DEAD_LETTERS], SHOWN, newest=True)
    ]
    return {"letters": letters, "total": await bus.redis.hlen(bus.keys.view(LETTERS.name))}


async def settle(caller: Caller, name: str, *, retry: bool) -> dict[str, Any]:
    _check_admin(caller)
    await dead_letters.settle(caller.bus, name, caller.actor, retry=retry)
    return {"id": name, "message": "It is queued again." if retry else "It is dropped."}


def _check_admin(caller: Caller) -> None:
    if not caller.admin:
        raise FleetError("Only an admin may see and settle dead letters.", "forbidden")
