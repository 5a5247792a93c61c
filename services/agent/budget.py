"""A trail's budget of model calls."""

from collections.abc import Callable
from functools import lru_cache
from itertools import compress, islice

from bus.core import Bus
from bus.step import trail_listing
from schemas.envelope import Event
from schemas.events.turns import ModelRequested

_TRAILS_REMEMBERED = 256


class TrailBudget:
    """A call's place on its trail is fixed by the log, so agents that work side by side cannot race."""

    def __init__(self, bus: Bus) -> None:
        self._log = bus.log
        self._seen: Callable[[str], dict[str, bool]] = lru_cache(_TRAILS_REMEMBERED)(lambda _: {})
        """For a long trail: whether each event read so far is a call. A trail only grows."""

    async def allows(self, call: Event[ModelRequested], budget: int) -> bool:
        listing = trail_listing(call.trail)
        if not await self._log.ids(listing, budget, budget):
            return True
        seen = self._seen(call.trail)
        for stored in await self._log.stored(await self._log.ids(listing, len(seen))):
            seen[stored.id] = stored.type == ModelRequested.type
        return call.id in islice(compress(seen, seen.values()), budget)
