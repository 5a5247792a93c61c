"""One profile's doer: a model call, or a skill read from the profile's folder."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from bus.core import Bus
from bus.handlers import Doer
from bus.live import Drafts
from schemas.envelope import AnyEvent, Body, Event
from schemas.errors import suggestion
from schemas.events.examples import EmbeddingsMade, EmbeddingsRequested, OwnerAsked
from schemas.events.tools import SkillRequested, ToolFinished
from schemas.events.turns import (
    ModelAnswered,
    ModelRequested,
    ModelUnanswered,
    Reply,
    Usage,
    agent_in,
    conversation_in,
)
from schemas.wiring import agent_queue
from services.agent import briefing as briefings
from services.agent import history
from services.agent.briefing import Briefing
from services.agent.budget import TrailBudget
from services.agent.models import Models
from services.agent.prompt import Input, Message, Prompt
from services.agent.providers import Overflow
from services.agent.routing import Embeddings, suggest
from services.agent.stops import Stops
from services.agent.system import SUMMARISE, system_prompt
from services.profiles.folder import ProfileFolder

_CHARS_A_TOKEN = 3
_SHORTEST_TRANSCRIPT = 2000
_GO_ON = Input("[The fleet]\nYour last reply was empty. Please answer now.")


def worker(
    bus: Bus,
    profile: str,
    folder: ProfileFolder,
    models: Models,
    stops: Stops,
    slots: int,
    embeddings: Embeddings | None = None,
) -> Doer:
    return Doer(agent_queue(profile), _Agent(bus, folder, models, stops, embeddings).work, slots)


class _Agent:
    def __init__(
        self, bus: Bus, folder: ProfileFolder, models: Models, stops: Stops, embeddings: Embeddings | None
    ) -> None:
        self._bus, self._folder, self._models, self._stops = bus, folder, models, stops
        self._embeddings, self._budget = embeddings, TrailBudget(bus)

    async def work(self, event: Event[Any]) -> list[AnyEvent]:
        request = event.data
        if isinstance(request, OwnerAsked | EmbeddingsRequested):
            answer = await self._for_the_router(event)
            return [event.then(answer, "worker:agent")] if answer else []
        outcome = self._skill(request) if isinstance(request, SkillRequested) else await self._call(event)
        return [event.then(outcome, f"agent:{agent_in(request.dialogue)}")] if outcome else []

    async def _for_the_router(self, event: Event[Any]) -> Body | None:
        if isinstance(event.data, OwnerAsked):
            return await suggest(self._bus, event, self._ask)
        if self._embeddings is None:
            return EmbeddingsMade(failure="This agent worker was started without the encoder's key.")
        return await self._embeddings.make(self._bus, event.data)

    def _skill(self, request: SkillRequested) -> Body:
        skills = self._folder.skills()
        if skill := skills.get(request.skill.strip().lower()):
            return ToolFinished(call=request.call, result="read", text=skill.body)
        text = f"There is no such skill. {suggestion(request.skill, skills)}"
        return ToolFinished(call=request.call, result="error", text=text)

    async def _call(self, event: Event[ModelRequested]) -> Body | None:
        request, briefing = event.data, await briefings.gather(self._bus, event)
        turn: dict[str, Any] = {"dialogue": request.dialogue, "turn": request.turn}
        if not briefing.is_wanted:
            return None
        if not briefing.is_affordable:
            return ModelUnanswered(**turn, why="token_budget")
        messages, is_within_budget = await asyncio.gather(
            briefings.messages(self._bus, request, briefing),
            self._budget.allows(event, briefing.charter.trail_budget),
        )
        if not is_within_budget:
            return ModelUnanswered(**turn, why="trail_budget")
        started = time.perf_counter()
        try:
            async with self._stops.watching(request.dialogue, request.turn):
                ask = self._summary if request.purpose == "summary" else self._reply
                reply = await ask(event, briefing, messages)
        except TimeoutError:
            return None
        except Overflow:
            return ModelUnanswered(**turn, why="overflow")
        milliseconds = round((time.perf_counter() - started) * 1000)
        return ModelAnswered(
            **turn, profile=request.profile, reply=reply, day=briefing.day, milliseconds=milliseconds
        )

    async def _reply(
        self, event: Event[ModelRequested], briefing: Briefing, messages: list[Message]
    ) -> Reply:
        request = event.data
        system = system_prompt(briefing.charter, agent_in(request.dialogue), self._folder, briefing.memories)
        prompt = Prompt(system, messages + [_GO_ON] * (request.purpose == "reply_again"), briefing.tools)
        if not request.live:
            return await self._ask(prompt)
        async with Drafts(self._bus, conversation_in(request.dialogue), event.id) as drafts:
            return await self._ask(prompt, drafts.restart)

    async def _summary(
        self, event: Event[ModelRequested], briefing: Briefing, messages: list[Message]
    ) -> Reply:
        """What did not fit must still be summed up, so the middle goes until the rest does fit."""
        text, profile = (
            "\n\n".join(history.transcript(messages)),
            briefing.charter.profiles.get(event.data.profile),
        )
        room = min(len(text), (profile.context_tokens if profile else len(text)) * _CHARS_A_TOKEN)
        while True:
            kept = text if room >= len(text) else f"{text[: room // 3]}\n[…]\n{text[-2 * room // 3 :]}"
            try:
                return await self._ask(
                    Prompt(SUMMARISE, [Input(f"{kept}\n\nSum up the conversation above.")])
                )
            except Overflow:
                if (room := room // 2) < _SHORTEST_TRANSCRIPT:
                    raise

    async def _ask(
        self, prompt: Prompt, listener: Callable[[], Callable[[str], None] | None] = lambda: None
    ) -> Reply:
        reply = await self._models.ask(prompt, listener)
        if reply.usage.input:
            return reply
        # Some servers report no usage, and budgets and compaction must hold there too.
        sent = len(prompt.system) + sum(map(len, history.transcript(prompt.messages)))
        usage = Usage(input=sent // _CHARS_A_TOKEN, output=len(reply.text) // _CHARS_A_TOKEN)
        return reply.model_copy(update={"usage": usage})
