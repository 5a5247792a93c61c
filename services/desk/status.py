"""Who is online, where, and what waits for them."""

import asyncio
from typing import Any

from bus.queue import live_replicas, waiting_since
from schemas import wiring
from schemas.charter import Charter
from services.desk.caller import Caller

_ALWAYS = (wiring.ROUTER, wiring.HANDOFF, wiring.NOTIFIER, wiring.CONVERSATION, wiring.CRON, wiring.GROUP)


async def read(caller: Caller) -> list[dict[str, Any]]:
    """A row for each queue that the charter needs, served or not, and for any other with work left."""
    backlog, now = await caller.bus.backlog(), await caller.bus.now()
    left_over = sorted(queue for queue, count in backlog.items() if count)
    queues = dict.fromkeys([*_needed(caller.charter), *left_over])
    return await asyncio.gather(*(_row(caller, queue, backlog.get(queue, 0), now) for queue in queues))


def _needed(charter: Charter) -> list[str]:
    agents = sorted(_queue_of(charter, agent) for agent in charter.agents)
    chat = [wiring.INGRESS, wiring.CHAT, wiring.TRANSCRIBER] if charter.platforms.accounts else []
    return [*_ALWAYS, *chat, *([wiring.TOOLS, *agents] if agents else [])]


def _queue_of(charter: Charter, agent: str) -> str:
    return wiring.agent_queue(charter.profile_of(agent))


async def _row(caller: Caller, queue: str, backlog: int, now: int) -> dict[str, Any]:
    replicas = await live_replicas(caller.bus, queue, now)
    since = await waiting_since(caller.bus, queue) if backlog else None
    return {
        "queue": queue,
        "agents": [agent for agent in caller.charter.agents if _queue_of(caller.charter, agent) == queue],
        "online": len(replicas),
        # Machines' names are the operator's business.
        "replicas": [replica._asdict() for replica in replicas if caller.admin],
        "backlog": backlog,
        "oldest_s": None if since is None else max(now - since, 0) / 1000,
    }
