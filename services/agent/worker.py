"""One profile's doer: a model call, a skill read from its folder, or an errand for the router."""

from typing import Any

from bus.core import Bus
from bus.handlers import Doer
from schemas.envelope import AnyEvent, Body, Event
from schemas.errors import suggestion
from schemas.events.examples import EmbeddingsRequested, OwnerAsked
from schemas.events.tools import SkillRequested, ToolFinished
from schemas.events.turns import agent_in
from schemas.wiring import agent_queue
from services.agent.calling import Calls
from services.agent.models import Models
from services.agent.routing import Embeddings, suggest
from services.agent.stops import Stops
from services.profiles.folder import ProfileFolder


def worker(
    bus: Bus,
    profile: str,
    folder: ProfileFolder,
    models: Models,
    stops: Stops,
    slots: int,
    embeddings: Embeddings,
) -> Doer:
    calls = Calls(bus, folder, models, stops)

    async def outcome_of(event: Event[Any]) -> Body | None:
        match event.data:
            case SkillRequested():
                return _skill(folder, event.data)
            case OwnerAsked():
                return await suggest(bus, event, models)
            case EmbeddingsRequested():
                return await embeddings.make(bus, event.data)
            case _:
                return await calls.make(event)

    async def work(event: Event[Any]) -> list[AnyEvent]:
        is_an_errand = isinstance(event.data, OwnerAsked | EmbeddingsRequested)
        actor = "worker:agent" if is_an_errand else f"agent:{agent_in(event.data.dialogue)}"
        return [event.then(outcome, actor)] if (outcome := await outcome_of(event)) else []

    return Doer(agent_queue(profile), work, slots)


def _skill(folder: ProfileFolder, request: SkillRequested) -> ToolFinished:
    skills = folder.skills()
    if skill := skills.get(request.skill.strip().lower()):
        return ToolFinished(call=request.call, result="read", text=skill.body)
    text = f"There is no such skill. {suggestion(request.skill, skills)}"
    return ToolFinished(call=request.call, result="error", text=text)
