"""Gathers what a model call needs from the views and the log."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from bus.core import Bus
from bus.handlers import Retry
from bus.step import trail_listing
from bus.views import State
from schemas.charter import CORE_KIT, Charter
from schemas.envelope import Event
from schemas.events.tools import ToolSpec
from schemas.events.turns import ModelAnswered, ModelRequested
from services.agent import history
from services.agent.prompt import Message
from services.views.charters import current_charter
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


async def gather(bus: Bus, event: Event[ModelRequested]) -> Briefing:
    """A turn waits briefly for a kit whose server is still starting, and then goes on without it."""
    while True:
        briefing = await bus.read(lambda state: _read(state, event))
        if not (briefing.is_wanted and briefing.missing_kits):
            return briefing
        if await bus.now() - event.time > _KIT_PATIENCE_S * 1000:
            break
        await asyncio.sleep(0.05)
    if CORE_KIT in briefing.missing_kits:
        raise Retry("No tools worker has run yet. Start one: fleetbus worker tools", patience_s=120)
    logger.warning("Profile '%s' goes on without: %s", event.data.profile, ", ".join(briefing.missing_kits))
    return briefing


async def messages(bus: Bus, request: ModelRequested, briefing: Briefing) -> list[Message]:
    events = await bus.log.get([*filter(None, [request.summary]), *briefing.history])
    summed_up = events.pop(0).data if request.summary else None
    summary = summed_up.reply.text if isinstance(summed_up, ModelAnswered) else None
    return history.messages(briefing.charter, summary, events)


async def is_within_budget(bus: Bus, event: Event[ModelRequested], budget: int) -> bool:
    """A call's place on its trail is fixed by the log, so agents that work side by side cannot race."""
    ids = await bus.log.ids(trail_listing(event.trail), budget)
    if not ids:
        return True
    stored = await bus.log.stored(await bus.log.ids(trail_listing(event.trail)))
    return event.id in [each.id for each in stored if each.type == ModelRequested.type][:budget]


def _read(state: State, event: Event[ModelRequested]) -> Briefing:
    request, charter = event.data, current_charter(state)
    profile = charter.profiles.get(request.profile)
    kits = (CORE_KIT, *(profile.kits if profile else ()))
    day = f"{datetime.fromtimestamp(event.time / 1000, ZoneInfo(charter.timezone)):%Y-%m-%d}"
    places = [numbered(request.dialogue, request.chat, at) for at in range(request.start, request.end)]
    state.need(
        (UNDER_WAY, request.dialogue),
        (TOKENS_USED, day_of(request.profile, day)),
        *((KIT_VERSIONS, kit) for kit in kits),
        *shelves([request.profile], event.person, request.setting.room),
        *((HISTORY, place) for place in places),
    )
    offered = {kit: tools_in(state, kit) for kit in kits}
    used = state.get(TOKENS_USED, day_of(request.profile, day)) or 0
    return Briefing(
        charter=charter,
        day=day,
        is_wanted=state.get(UNDER_WAY, request.dialogue) == request.turn,
        is_affordable=profile is None or used < profile.daily_tokens,
        history=[item for place in places if (item := state.get(HISTORY, place))],
        memories=recalled(state, [request.profile], event.person, request.setting.room),
        tools=tuple(
            tool
            for kit, tools in offered.items()
            for tool in tools or ()
            if profile and profile.has_tool(kit, tool.name)
        ),
        missing_kits=[kit for kit, tools in offered.items() if tools is None],
    )
