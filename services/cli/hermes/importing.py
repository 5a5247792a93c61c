"""Reads all of a Hermes profile before it writes anything."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from bus.core import Bus
from schemas.charter import OPERATOR
from schemas.charter_file import load_charter
from schemas.envelope import AnyEvent, Event, short_id
from schemas.errors import FleetError, suggestion
from schemas.events.memories import EVERYONE, MemoryKept
from services.cli.hermes import texts
from services.cli.hermes.settings import settings
from services.cli.hermes.source import Source
from services.cli.running.embedded import embedded_redis
from services.cli.site import Site
from services.desk.caller import new_trail
from services.profiles import making
from services.views.access import Viewer, own_audience
from services.views.memories import own_scope

_STOP_PATIENCE_S = 10


async def import_profile(site: Site, folder: Path, name: str, person: str) -> dict[str, Any]:
    """`person` is the one whom USER.md describes."""
    charter, name = load_charter(site.settings.fleet), making.checked_name(name)
    if person != OPERATOR and person not in charter.people:
        raise FleetError(f"'{person[:64]}' is not in the charter. {suggestion(person, charter.people)}")
    try:
        source = Source(folder)
        entry, files = settings(source, name), texts.files(source)
    except OSError as error:
        raise FleetError(f"{error.filename} cannot be read: {error.strerror}.") from None
    memories = _memories(source, name, person)
    async with AsyncExitStack() as stack:
        bus = await _reach_the_log(site, stack) if memories else None
        made = making.add(Viewer(OPERATOR, charter), site.settings.fleet, name, entry, files)
        if bus:
            # The profile is new, so the conversation worker, which keeps memory, has none of it to race with.
            await bus.publish(*memories, once=f"import:{memories[0].trail}")
    always = "Keys, logins and past conversations."
    return made | {"memories": len(memories), "not_taken": [*dict.fromkeys(source.left), always]}


def _memories(source: Source, profile: str, person: str) -> list[AnyEvent]:
    scopes, trail = {"MEMORY.md": EVERYONE, "USER.md": own_scope(person, None)}, new_trail()
    kept = [
        MemoryKept(profile=profile, scope=scope, memory=short_id("M", f"{profile}{scope}{text}"), text=text)
        for file, scope in scopes.items()
        for text in texts.memories(source, file)
    ]
    return [Event(each, trail, OPERATOR, person, own_audience(person)) for each in kept]


async def _reach_the_log(site: Site, stack: AsyncExitStack) -> Bus:
    """With no fleet running, its own Redis is started for a moment."""
    try:
        return await stack.enter_async_context(site.bus())
    except FleetError:
        if site.settings.redis_url:
            raise
    server = await (await stack.enter_async_context(embedded_redis(site.home))).start()
    stack.push_async_callback(server.stop, _STOP_PATIENCE_S)
    return await stack.enter_async_context(site.bus())
