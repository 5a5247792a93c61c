"""One model call: from `model.requested` to its outcome."""

import asyncio
import time
from typing import Any

from bus.core import Bus
from bus.live import Drafts
from schemas.envelope import Event
from schemas.events.turns import (
    ModelAnswered,
    ModelRequested,
    ModelUnanswered,
    Reply,
    agent_in,
    conversation_in,
)
from services.agent import history
from services.agent.briefing import Briefing, brief
from services.agent.budget import TrailBudget
from services.agent.models import Models
from services.agent.prompt import Input, Message, Prompt
from services.agent.providers import Overflow
from services.agent.stops import Stops
from services.agent.summary import sum_up
from services.agent.system import system_prompt
from services.profiles.folder import ProfileFolder

_GO_ON = Input("[The fleet]\nYour last reply was empty. Please answer now.")


class Calls:
    def __init__(self, bus: Bus, folder: ProfileFolder, models: Models, stops: Stops) -> None:
        self._bus, self._folder, self._models, self._stops = bus, folder, models, stops
        self._budget = TrailBudget(bus)

    async def make(self, event: Event[ModelRequested]) -> ModelAnswered | ModelUnanswered | None:
        """Nothing, if its turn has been stopped."""
        request, briefing = event.data, await brief(self._bus, event)
        turn: dict[str, Any] = {"dialogue": request.dialogue, "turn": request.turn}
        if not briefing.is_wanted:
            return None
        if not briefing.is_affordable:
            return ModelUnanswered(**turn, why="token_budget")
        messages, is_within_budget = await asyncio.gather(
            history.load(self._bus, briefing.charter, request.summary, briefing.history),
            self._budget.allows(event, briefing.charter.trail_budget),
        )
        if not is_within_budget:
            return ModelUnanswered(**turn, why="trail_budget")
        started = time.perf_counter()
        try:
            async with self._stops.watching(request.dialogue, request.turn):
                reply = await self._ask(event, briefing, messages)
        except TimeoutError:
            return None
        except Overflow:
            return ModelUnanswered(**turn, why="overflow")
        milliseconds = round((time.perf_counter() - started) * 1000)
        return ModelAnswered(
            **turn, profile=request.profile, reply=reply, day=briefing.day, milliseconds=milliseconds
        )

    async def _ask(self, event: Event[ModelRequested], briefing: Briefing, messages: list[Message]) -> Reply:
        request, charter = event.data, briefing.charter
        if request.purpose == "summary":
            return await sum_up(self._models, charter.profiles.get(request.profile), messages)
        system = system_prompt(charter, agent_in(request.dialogue), self._folder, briefing.memories)
        prompt = Prompt(system, messages + [_GO_ON] * (request.purpose == "reply_again"), briefing.tools)
        if not request.live:
            return await self._models.ask(prompt)
        async with Drafts(self._bus, conversation_in(request.dialogue), event.id) as drafts:
            return await self._models.ask(prompt, drafts)
