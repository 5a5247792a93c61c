"""Seeing what agents remember, and making them forget."""

from typing import Any

from schemas.errors import FleetError
from schemas.events.memories import EVERYONE, ForgettingRequested
from services.desk import asking
from services.desk.caller import Caller, new_trail
from services.views.memories import MEMORIES, Memory, may_forget, recalled


async def every(caller: Caller, profile: str | None = None) -> list[dict[str, Any]]:
    found = await _visible(caller)
    if profile:
        name = profile.strip().lower()
        if name not in caller.charter.profiles and all(memory.profile != name for memory in found):
            name = caller.charter.profile_of(caller.charter.addressee(name))
        found = [memory for memory in found if memory.profile == name]
    return [_described(caller, memory) for memory in found]


async def forget(caller: Caller, name: str) -> dict[str, Any]:
    memory = next((each for each in await _visible(caller) if each.id.lower() == name.strip().lower()), None)
    if memory is None:
        advice = "See their ids with: fleetbus memory list"
        raise FleetError(f"There is no memory {name[:40]} that you may see. {advice}", "unknown")
    if not may_forget(caller.charter, caller.person, memory):
        sentence = f"{memory.id} is for everyone, so only a member or an admin may remove it."
        raise FleetError(sentence, "forbidden")
    request = ForgettingRequested(profile=memory.profile, scope=memory.scope, memory=memory.id)
    await asking.ask(
        caller, "conversation", caller.event(request, new_trail()), asking.once_key(caller, "memory")
    )
    return _described(caller, memory)


async def _visible(caller: Caller) -> list[Memory]:
    """Admins see all. Others see what the agents that they may use would recall with them in private."""
    if caller.admin:
        return [memory for _, shelf in sorted((await caller.bus.all(MEMORIES)).items()) for memory in shelf]
    if caller.person is None:
        raise FleetError("Only a person can see what agents remember.", "forbidden")
    charter, person = caller.charter, caller.person
    found = await caller.bus.read(lambda state: recalled(state, sorted(charter.profiles), person, None))
    return [
        memory
        for memory in found
        if memory.scope != EVERYONE
        or charter.may_use(person, memory.profile)
        or charter.is_member(person, memory.profile)
    ]


def _described(caller: Caller, memory: Memory) -> dict[str, Any]:
    return {
        "id": memory.id,
        "profile": memory.profile,
        "scope": memory.scope,
        "text": memory.text,
        "taught_by": memory.taught_by,
        "may_forget": may_forget(caller.charter, caller.person, memory),
    }
