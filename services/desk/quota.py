"""How much one person may send. Each replica counts by itself."""

from collections.abc import Callable, Hashable
from functools import lru_cache

# Whoever is sending too much is among the latest.
_REMEMBERED = 1024


class Quota:
    """So many in each period. A message counts once and at its own time, in whatever order it is heard."""

    def __init__(self, most: int, period_s: int) -> None:
        self._most, self._period_s = most, period_s
        self._admitted: Callable[[str, int], set[Hashable]] = lru_cache(_REMEMBERED)(lambda *_: set())

    def period(self, at_s: float) -> int:
        return int(at_s // self._period_s)

    def admits(self, person: str, message: Hashable, at_s: float) -> bool:
        admitted = self._admitted(person, self.period(at_s))
        if len(admitted) < self._most:
            admitted.add(message)
        return message in admitted
