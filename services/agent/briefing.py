"""Gathers what a model call needs from the views."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from zoneinfo import ZoneInfo

from bus.core import Bus
from bus.handlers import Retry
from bus.views import Cell, State
from schemas.charter import CORE_KIT, Charter, Profile
from schemas.envelope import AnyEvent, Event
from schemas.events.tools import ToolSpec
from schemas.events.turns import ModelRequested
from schemas.schedules import local
from services.views.charters import charter_with
from services.views.dialogues import HISTORY, UNDER_WAY, numbered
from services.views.memories import Memory, recalled, shelves
from services.views.spending import TOKENS_USED, day_of
from services.views.toolkits import KIT_VERSIONS, tools_in

_KIT_PATIENCE_S = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Briefing:
    charter: Charter
    day: str
    is_wanted: bool
    is_affordable: bool
    history: list[str]
    memories: list[Memory]
    tools: tuple[ToolSpec, ...]
    missing_kits: list[str]


async def brief(bus: Bus, event: Event[ModelRequested]) -> Briefing:
    """A turn waits briefly for a kit whose server is still starting, and then goes on without it."""
    request = event.data
    items: list[Cell] = [
        (HISTORY, numbered(request.dialogue, request.chat, at)) for at in range(request.start, request.end)
    ]
    while True:
        briefing = await bus.read(partial(_read, event, items))
        if not (briefing.is_wanted and briefing.missing_kits):
            return briefing
        if await bus.now() - event.time > _KIT_PATIENCE_S * 1000:
            break
        await asyncio.sleep(0.05)
    if CORE_KIT in briefing.missing_kits:
        raise Retry("No tools worker has run yet. Start one: fleetbus worker tools", patience_s=120)
    logger.warning("Profile '%s' goes on without: %s", event.data.profile, ", ".join(briefing.missing_kits))
    return briefing


def _read(event: Event[ModelRequested], items: list[Cell], state: State) -> Briefing:
    request = event.data
    charter = charter_with(state, lambda charter: [*_cells(event, charter), *items])
    profile, day = charter.profiles.get(request.profile), day_at(event, charter)
    offered = {kit: tools_in(state, kit) for kit in _kits(profile)}
    used = state.get(TOKENS_USED, day_of(request.profile, day)) or 0
    return Briefing(
        charter=charter,
        day=day,
        is_wanted=state.get(UNDER_WAY, request.dialogue) == request.turn,
        is_affordable=profile is None or used < profile.daily_tokens,
        history=[item for cell in items if (item := state.get(*cell))],
        memories=recalled(state, [request.profile], event.person, request.setting.room),
        tools=tuple(
            tool
            for kit, tools in offered.items()
            for tool in tools or ()
            if profile and profile.has_tool(kit, tool.name)
        ),
        missing_kits=[kit for kit, tools in offered.items() if tools is None],
    )


def _cells(event: Event[ModelRequested], charter: Charter) -> list[Cell]:
    request = event.data
    return [
        (UNDER_WAY, request.dialogue),
        (TOKENS_USED, day_of(request.profile, day_at(event, charter))),
        *((KIT_VERSIONS, kit) for kit in _kits(charter.profiles.get(request.profile))),
        *shelves([request.profile], event.person, request.setting.room),
    ]


def day_at(event: AnyEvent, charter: Charter) -> str:
    """The day whose tokens it spends."""
    return local(event.time, ZoneInfo(charter.timezone)).date().isoformat()


def _kits(profile: Profile | None) -> tuple[str, ...]:
    return (CORE_KIT, *(profile.kits if profile else ()))
