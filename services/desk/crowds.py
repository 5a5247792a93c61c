"""Who used a department in a period, as the bits of a number, so that a report need not handle each name."""

from collections.abc import Iterable, Mapping
from weakref import WeakKeyDictionary

from bus.core import Bus

_MOST_KEPT = 10_000


class Crowds:
    """Only a request adds a person, so a period's people are read again only once it has more requests."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self._known: dict[str, tuple[int, int]] = {}
        """By a tally's name: the requests when it was read, and its people."""

    def bits(self, people: Iterable[str]) -> int:
        return sum(1 << self._places.setdefault(person, len(self._places)) for person in people)

    async def read(self, bus: Bus, requests: Mapping[str, int]) -> list[int]:
        """It takes the requests of each tally of people, by its name."""
        if len(self._known) > _MOST_KEPT:
            self._known.clear()
        known = {name: self._known.get(name, (0, 0)) for name in requests}
        changed = [name for name, count in requests.items() if count != known[name][0]]
        replies = await bus.records.each("HKEYS", map(bus.keys.view, changed))
        for name, people in zip(changed, replies, strict=True):
            known[name] = self._known[name] = requests[name], self.bits(people)
        return [people for _, people in known.values()]


_CROWDS: WeakKeyDictionary[Bus, Crowds] = WeakKeyDictionary()


def crowds_of(bus: Bus) -> Crowds:
    return _CROWDS.setdefault(bus, Crowds())
