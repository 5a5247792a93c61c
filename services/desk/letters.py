"""The dead letters, for admins."""

from typing import Any

from bus import dead_letters
from bus.dead_letters import LETTERS
from bus.views import State
from schemas.envelope import position
from schemas.errors import FleetError
from services.desk.caller import Caller, iso
from services.views.adoption import DEAD_LETTERS

SHOWN = 50


async def newest(caller: Caller) -> dict[str, Any]:
    _check_admin(caller)
    bus = caller.bus
    names = [name for name, _ in await bus.highest([DEAD_LETTERS], None, SHOWN)]

    def described(state: State) -> list[dict[str, Any]]:
        state.need(*((LETTERS, name) for name in names))
        return [
            {"id": name, "time": iso(position(letter.event)[0]), **letter.model_dump()}
            for name in names
            if (letter := state.get(LETTERS, name))
        ]

    return {"letters": await bus.read(described), "total": await bus.redis.hlen(bus.keys.view(LETTERS.name))}


async def settle(caller: Caller, name: str, *, retry: bool) -> dict[str, Any]:
    _check_admin(caller)
    await dead_letters.settle(caller.bus, name, caller.actor, retry=retry)
    return {"id": name, "message": "It is queued again." if retry else "It is dropped."}


def _check_admin(caller: Caller) -> None:
    if not caller.admin:
        raise FleetError("Only an admin may see and settle dead letters.", "forbidden")
