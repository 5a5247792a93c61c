"""Keeps one noisy caller from starving the rest."""

import time

from schemas import limits
from schemas.errors import FleetError
from services.desk.quota import Quota


class Rates:
    def __init__(self) -> None:
        self._quota = Quota(limits.WRITES, limits.WRITES_PERIOD_S)

    def admit(self, actor: str) -> None:
        if not self._quota.admits(actor, object(), time.monotonic()):
            limit = f"{limits.WRITES} in {limits.WRITES_PERIOD_S} seconds"
            raise FleetError(f"Too many requests: one caller may send {limit}. Try again.", "too_many")
