from collections.abc import Sequence

from services.cli.terminal import warn


def warn_of(damaged: Sequence[str]) -> None:
    if damaged:
        examples = ", ".join(damaged[:5])
        warn(f"{len(damaged):,} of the events cannot be replayed, and count in no view: {examples}")
