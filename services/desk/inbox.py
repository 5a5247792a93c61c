"""All that waits for one person."""

from dataclasses import dataclass
from typing import Any

from bus.views import Index
from schemas.events.chat import PairingRequested
from services.desk import approvals, board, lookup, pairing
from services.desk.board import SHOWN, Card
from services.desk.caller import Caller
from services.views.handoffs import HANDOFFS, index


@dataclass(frozen=True)
class Inbox:
    cards: dict[str, list[Card]]
    """The handoffs to `approve`, to `work` on and to `close`. Oldest first, so a new one moves no button."""
    tools: list[dict[str, Any]]
    pairings: list[PairingRequested]

    @property
    def size(self) -> int:
        return sum(map(len, self.cards.values())) + len(self.tools) + len(self.pairings)


async def read(caller: Caller) -> Inbox:
    cards = {kind: await _oldest(caller, indexes) for kind, indexes in _waiting(caller).items()}
    return Inbox(cards, await approvals.waiting(caller, SHOWN), await _strangers(caller))


async def size(caller: Caller) -> int:
    counts = await lookup.sizes(caller.bus, [each for kind in _waiting(caller).values() for each in kind])
    return sum(counts) + len(await approvals.waiting(caller, SHOWN)) + len(await _strangers(caller))


async def _strangers(caller: Caller) -> list[PairingRequested]:
    return await pairing.pending(caller) if caller.admin else []


def _waiting(caller: Caller) -> dict[str, list[Index]]:
    mine = [name for name in caller.charter.departments if caller.speaks_for(name)]
    # Work that an agent has in hand waits for no person.
    unstaffed = [name for name in mine if name not in caller.charter.agents]
    return {
        "approve": [index(f"to:{name}", "blocked") for name in mine],
        "work": [index(f"to:{name}", status) for name in unstaffed for status in ("ready", "running")],
        "close": [index(f"from:{name}", "returned") for name in mine],
    }


async def _oldest(caller: Caller, indexes: list[Index]) -> list[Card]:
    found = await lookup.first(caller.bus, HANDOFFS, indexes, SHOWN, newest=False)
    return await board.cards(caller, [*filter(caller.sees, found)])
