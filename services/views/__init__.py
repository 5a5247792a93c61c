"""The fleet's views. Any worker may read one; only the events of its one writer change it."""

from bus.core import Bus
from schemas.wiring import WIRING
from services.views import (
    adoption,
    charters,
    dialogues,
    discussions,
    examples,
    guests,
    handoffs,
    jobs,
    measures,
    memories,
    places,
    spending,
    threads,
    tokens,
    toolkits,
)

VIEWS = tuple(
    module.VIEW
    for module in (
        adoption,
        charters,
        dialogues,
        discussions,
        examples,
        guests,
        handoffs,
        jobs,
        measures,
        memories,
        places,
        spending,
        threads,
        tokens,
        toolkits,
    )
)


def fleet_bus(url: str) -> Bus:
    return Bus.at(url, WIRING, VIEWS)
