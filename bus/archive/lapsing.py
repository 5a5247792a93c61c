"""A table with a date in its name counts that day or week, and is dropped once no report reaches it."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from bus.core import Bus

KEPT = timedelta(days=70)

_DATED = re.compile(r"(?:\w+:)+(\d{4}-\d\d-\d\d)(?::|$)")


async def lapsed(bus: Bus) -> Callable[[str], bool]:
    """Tells, from a table's key, whether it has lapsed by now."""
    oldest = str(datetime.fromtimestamp(await bus.now() / 1000, UTC).date() - KEPT)

    def has_lapsed(key: str) -> bool:
        found = _DATED.match(key, len(bus.keys.views))
        return found is not None and found[1] < oldest

    return has_lapsed
