"""Keeps one noisy caller from starving the rest. Each web replica counts by itself."""

import time

from schemas import limits
from schemas.errors import FleetError


class Rates:
    def __init__(self) -> None:
        self._paid_until: dict[str, float] = {}
        """When each caller's writes so far would have ended, had they come at the steady rate."""

    def admit(self, actor: str) -> None:
        now = time.monotonic()
        paid_until = max(now, self._paid_until.get(actor, now)) + 1 / limits.WRITES_A_SECOND
        if paid_until - now > limits.WRITES_AT_ONCE / limits.WRITES_A_SECOND:
            limit = f"{limits.WRITES_A_SECOND} a second, after a burst of {limits.WRITES_AT_ONCE}"
            raise FleetError(f"Too many requests: one caller may send {limit}. Try again.", "too_many")
        self._paid_until[actor] = paid_until
