"""The fleet's views. Any worker may read one; only the events of its one writer change it."""

from bus.core import Bus
from schemas.wiring import WIRING
from services.views import charters, handoffs, threads, tokens

VIEWS = (charters.VIEW, handoffs.VIEW, threads.VIEW, tokens.VIEW)


def fleet_bus(url: str) -> Bus:
    return Bus.at(url, WIRING, VIEWS)
