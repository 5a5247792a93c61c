"""What workers jot down beside the log. It is no view: replay neither needs nor rebuilds it."""

from bus.core import Bus


def note_key(bus: Bus, name: str) -> str:
    return bus.keys.once(f"note:{name}")
