"""Fills the toolbox, from the worker's own charter file and its own variables."""

from collections.abc import Mapping
from contextlib import AsyncExitStack

from bus.core import Bus
from bus.handlers import Doer
from schemas.charter import CORE_KIT
from schemas.charter_file import load_charter
from schemas.settings import Settings
from services.tools.kits import chat, cron, handoffs, learning
from services.tools.masking import Mask
from services.tools.toolbox import Toolbox
from services.tools.worker import worker


async def tools_worker(
    bus: Bus, settings: Settings, environment: Mapping[str, str], resources: AsyncExitStack
) -> Doer:
    toolkits, toolbox = load_charter(settings.fleet).tools, Toolbox(bus)
    mask = Mask(environment.get(name, "") for name in toolkits.variables)
    await toolbox.offer(CORE_KIT, (*handoffs.TOOLS, *learning.TOOLS, *chat.FOR_ALL))
    await toolbox.offer("dm", chat.DM)
    await toolbox.offer("cron", cron.TOOLS)
    return worker(bus, toolbox, toolkits, mask)
