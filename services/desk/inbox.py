"""All that waits for one person."""

from dataclasses import dataclass
from typing import Any

from bus.views import Index
from services.desk import approvals, board, handoffs
from services.desk.board import SHOWN, Card
from services.desk.caller import Caller
from services.views.handoffs import index


@dataclass(frozen=True)
class Inbox:
    cards: dict[str, list[Card]]
    """The handoffs to `approve`, to `work` on and to `close`. Oldest first, so a new one moves no button."""
    tools: list[dict[str, Any]]

    @property
    def size(self) -> int:
        return sum(map(len, self.cards.values())) + len(self.tools)


async def read(caller: Caller) -> Inbox:
    cards = {kind: await _oldest(caller, indexes) for kind, indexes in _waiting(caller).items()}
    return Inbox(cards, await approvals.waiting(caller, SHOWN))


async def size(caller: Caller) -> int:
    counts = await board.sizes(caller, [each for indexes in _waiting(caller).values() for each in indexes])
    return sum(counts) + len(await caller.bus.highest(approvals.indexes(caller), None, SHOWN))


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
    pipeline = caller.bus.redis.pipeline(transaction=False)
    for each in indexes:
        pipeline.zrange(caller.bus.keys.view(each.name), 0, SHOWN - 1, withscores=True)
    numbers = {name: number for page in await pipeline.execute() for name, number in page}
    found = await handoffs.load(caller, sorted(numbers, key=numbers.__getitem__)[:SHOWN])
    return await board.cards(caller, [*filter(caller.sees, found)])
