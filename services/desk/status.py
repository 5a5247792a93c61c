"""Who is online, where, and what waits for them."""

import asyncio
from collections import defaultdict
from typing import Any

from bus.queue import Replica, waiting_since
from schemas import wiring
from services.desk.caller import Caller

_ALWAYS = (wiring.ROUTER, wiring.HANDOFF, wiring.NOTIFIER, wiring.CONVERSATION, wiring.CRON, wiring.GROUP)
_FOR_CHAT = (wiring.INGRESS, wiring.CHAT, wiring.TRANSCRIBER)


async def read(caller: Caller) -> list[dict[str, Any]]:
    """A row for each queue that the charter needs, served or not, and for any other with work left."""
    bus, charter = caller.bus, caller.charter
    backlog, now, agents = await bus.backlog(), await bus.now(), defaultdict[str, list[str]](list)
    for agent in charter.agents:
        agents[wiring.agent_queue(charter.profile_of(agent))].append(agent)
    chat = _FOR_CHAT if charter.platforms.accounts else ()
    left_over = sorted(queue for queue, count in backlog.items() if count)
    queues = dict.fromkeys(
        [*_ALWAYS, *chat, *([wiring.TOOLS, *sorted(agents)] if agents else []), *left_over]
    )
    live = await bus.records.each("ZRANGEBYSCORE", map(bus.keys.replicas, queues), now, "+inf")
    since = dict(
        zip(left_over, await asyncio.gather(*(waiting_since(bus, each) for each in left_over)), strict=True)
    )
    return [
        {
            "queue": queue,
            "agents": agents[queue],
            "online": len(names),
            # Machines' names are the operator's business.
            "replicas": [each._asdict() for each in sorted(map(Replica.named, names)) if caller.admin],
            "backlog": backlog.get(queue, 0),
            "oldest_s": max(now - first, 0) / 1000 if (first := since.get(queue)) else None,
        }
        for queue, names in zip(queues, live, strict=True)
    ]
