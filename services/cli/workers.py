"""How each worker is made. It is imported there, so that a process pays only for the libraries of its own."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bus.core import Bus
from bus.handlers import Doer, Worker
from schemas.charter import Charter, Profile
from schemas.charter_file import LocalCharter
from schemas.errors import FleetError
from schemas.routing import Routing
from schemas.wiring import CHAT
from services.cli.site import Site
from services.cli.terminal import interruptible

if TYPE_CHECKING:
    from services.platforms.accounts import Accounts


@dataclass(frozen=True)
class Host:
    site: Site
    bus: Bus
    resources: AsyncExitStack
    departments: Sequence[str]
    """Whose agents to serve; with none, all."""


async def _router(host: Host) -> list[Worker]:
    from services.encoding.encoder import Encoder
    from services.encoding.model_files import chosen_folder
    from services.router.worker import worker

    settings = host.site.settings
    routing = LocalCharter(settings.fleet).current().router if settings.fleet.exists() else Routing()
    with interruptible():
        return [worker(host.bus, Encoder(chosen_folder(settings, routing)))]


async def _handoff(_: Host) -> list[Worker]:
    from services.handoff import WORKER

    return [WORKER]


async def _notifier(host: Host) -> list[Worker]:
    import aiohttp

    from services.desk import sign_in
    from services.notifier import worker
    from services.notifier.chat import Courier
    from services.notifier.webhooks import Webhooks

    # No limit on connections and no cookies: one department's webhook must not affect another's.
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
    )
    http, site = await host.resources.enter_async_context(session), host.site
    webhooks = Webhooks(http, LocalCharter(site.settings.fleet), site.environment, site.webhook_secret)
    courier = Courier(host.bus, await _accounts(host), sign_in.address(site.settings))
    host.resources.push_async_callback(courier.aclose)
    return [worker(host.bus, webhooks), Doer(CHAT, courier.work, slots=256)]


async def _ingress(host: Host) -> list[Worker]:
    from services.ingress import running

    return [await host.resources.enter_async_context(running(host.bus, await _accounts(host)))]


async def _accounts(host: Host) -> "Accounts":
    from services.platforms.accounts import Accounts

    accounts = Accounts(LocalCharter(host.site.settings.fleet).current, host.site.environment)
    return await host.resources.enter_async_context(aclosing(accounts))


async def _transcriber(host: Host) -> list[Worker]:
    from services.transcriber import worker

    return [worker(host.bus, LocalCharter(host.site.settings.fleet), host.site.environment)]


async def _conversation(_: Host) -> list[Worker]:
    from services.conversation import WORKER

    return [WORKER]


async def _cron(_: Host) -> list[Worker]:
    from services.cron import WORKER

    return [WORKER]


async def _group(_: Host) -> list[Worker]:
    from services.group import WORKER

    return [WORKER]


async def _agent(host: Host) -> list[Worker]:
    file = host.site.settings.fleet
    local = LocalCharter(file)
    if not (profiles := _profiles_to_serve(local.current(), host.departments)):
        return []
    from services.agent.models import Models
    from services.agent.routing import Embeddings
    from services.agent.stops import Stops
    from services.agent.worker import worker
    from services.profiles.folder import ProfileFolder

    stops = await host.resources.enter_async_context(aclosing(Stops(host.bus)))
    workers: list[Worker] = []
    embeddings = Embeddings(local, host.site.environment)
    for name, profile in profiles.items():
        models = await host.resources.enter_async_context(
            aclosing(Models(local, name, host.site.environment))
        )
        models.prepare()
        folder = ProfileFolder(file, name)
        workers.append(worker(host.bus, name, folder, models, stops, profile.concurrency, embeddings))
    return workers


def _profiles_to_serve(charter: Charter, departments: Sequence[str]) -> dict[str, Profile]:
    agents = [charter.addressee(name) for name in departments] or list(charter.agents)
    if unstaffed := [name for name in agents if name not in charter.agents]:
        raise FleetError(f"'{unstaffed[0]}' has no agent. Give its profile a 'model' in the charter.")
    return {charter.profile_of(agent): charter.agents[agent] for agent in agents}


async def _tools(host: Host) -> list[Worker]:
    from services.tools.setup import tools_worker

    return [await tools_worker(host.bus, host.site.settings, host.site.environment, host.resources)]


MAKERS: dict[str, Callable[[Host], Awaitable[list[Worker]]]] = {
    "router": _router,
    "handoff": _handoff,
    "conversation": _conversation,
    "cron": _cron,
    "group": _group,
    "agent": _agent,
    "tools": _tools,
    "notifier": _notifier,
    "ingress": _ingress,
    "transcriber": _transcriber,
}
