"""Whether the fleet can take and route a message."""

from collections.abc import Iterable

from bus.core import Bus
from schemas.errors import FleetError
from services.views.charters import current_charter


async def check_health(bus: Bus, queues: Iterable[str]) -> None:
    await bus.read(current_charter)
    if idle := [queue for queue in queues if not await bus.replicas(queue)]:
        raise FleetError(f"No worker is running for: {', '.join(idle)}.", "unavailable")
