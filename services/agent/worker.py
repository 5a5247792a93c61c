"""One profile's doer: a model call, a skill read from its folder, or an errand for the router."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

from bus.handlers import Doer, Worker
from schemas.charter import Charter, Profile
from schemas.charter_file import LocalCharter
from schemas.envelope import AnyEvent, Body, Event
from schemas.errors import FleetError, suggestion
from schemas.events.examples import EmbeddingsRequested, OwnerAsked
from schemas.events.tools import SkillRequested, ToolFinished
from schemas.events.turns import agent_in
from schemas.wiring import agent_queue
from services.agent.calling import Calls
from services.agent.models import Models
from services.agent.routing import Embeddings, suggest
from services.agent.stops import Stops
from services.hosting import Host
from services.profiles.folder import ProfileFolder


async def make(host: Host) -> list[Worker]:
    local = LocalCharter(host.settings.fleet)
    if not (profiles := _profiles_to_serve(local.current(), host.departments)):
        return []
    stops = await host.resources.enter_async_context(aclosing(Stops(host.bus)))
    return [await _worker(host, local, stops, name, each.concurrency) for name, each in profiles.items()]


def _profiles_to_serve(charter: Charter, departments: Sequence[str]) -> dict[str, Profile]:
    agents = [charter.addressee(name) for name in departments] or list(charter.agents)
    if unstaffed := [name for name in agents if name not in charter.agents]:
        raise FleetError(f"'{unstaffed[0]}' has no agent. Give its profile a 'model' in the charter.")
    return {charter.profile_of(agent): charter.agents[agent] for agent in agents}


async def _worker(host: Host, local: LocalCharter, stops: Stops, profile: str, slots: int) -> Doer:
    models = await host.resources.enter_async_context(aclosing(Models(local, profile, host.environment)))
    models.prepare()
    bus, folder = host.bus, ProfileFolder(host.settings.fleet, profile)
    calls, embeddings = Calls(bus, folder, models, stops), Embeddings(local, host.environment)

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
