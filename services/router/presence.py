"""Tells a person when the agent that they wrote to is offline, and ends the turns of one that is retired."""

import time

from bus.core import Bus
from bus.handlers import Output, Timer
from schemas.envelope import AnyEvent, Event
from schemas.events.messages import AgentMissed, NoticePosted
from schemas.events.turns import TurnCancelled, TurnRequested, agent_in
from schemas.wiring import agent_queue
from services.router.case import ROUTER, Case
from services.views.charters import current_charter
from services.views.dialogues import UNDER_WAY

_TRUSTED_S = 1
# A worker that is only starting, or restarting, is no news.
_GRACE_MS = 2000


class Presence:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._seen: dict[str, float] = {}

    async def second_look(self, case: Case, decided: AnyEvent) -> list[Output]:
        if not isinstance(decided.data, TurnRequested):
            return []
        agent = agent_in(decided.data.dialogue)
        if await self._is_online(case.charter.profile_of(agent)):
            return []
        missed = case.event.then(AgentMissed(conversation=case.conversation, agent=agent), ROUTER)
        return [Timer(f"offline:{decided.data.dialogue}", case.event.time + _GRACE_MS, missed)]

    async def notice(self, event: Event[AgentMissed]) -> list[Output]:
        charter, agent = await self._bus.read(current_charter), event.data.agent
        if await self._is_online(charter.profile_of(agent)):
            return []
        name = charter.name_of(f"agent:{agent}")
        text = f"{name} is offline. Your message waits, and is answered when it is back."
        return [event.then(NoticePosted(conversation=event.data.conversation, text=text), ROUTER)]

    async def retire(self, event: AnyEvent) -> list[Output]:
        """No worker will serve them again, so their turns would wait for ever."""
        charter = await self._bus.read(current_charter)
        orphans = [name for name in await self._bus.all(UNDER_WAY) if agent_in(name) not in charter.agents]
        return [event.then(TurnCancelled(dialogue=name, about="retired"), ROUTER) for name in orphans]

    async def _is_online(self, profile: str) -> bool:
        if time.monotonic() < self._seen.get(profile, 0) + _TRUSTED_S:
            return True
        if is_online := bool(await self._bus.replicas(agent_queue(profile))):
            self._seen[profile] = time.monotonic()
        return is_online
