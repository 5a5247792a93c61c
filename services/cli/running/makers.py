"""Makes the workers that join several packages. Each imports its own, so a process pays for no others."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from bus.handlers import Doer, Worker
from schemas.charter import Charter, Profile
from schemas.charter_file import LocalCharter
from schemas.errors import FleetError
from schemas.routing import Routing
from schemas.settings import DEFAULT_PORT
from schemas.wiring import CHAT, HANDOFF, ROUTER
from services.cli.terminal import interruptible
from services.hosting import Host

if TYPE_CHECKING:
    from services.platforms.accounts import Accounts


async def web(host: Host) -> list[Worker]:
    await listen(host, (ROUTER, HANDOFF), with_api=True)
    return []


async def listen(host: Host, needs: tuple[str, ...], *, with_api: bool) -> None:
    """`needs` names the queues that must have a worker before /healthz says yes."""
    from services.web.server import application, listening

    settings = host.settings
    file = settings.fleet if settings.fleet.exists() else None
    app = application(host.bus, host.secrets.operator_token, needs, with_api=with_api, charter_file=file)
    await host.resources.enter_async_context(listening(app, settings.host, settings.port or DEFAULT_PORT))


async def router(host: Host) -> list[Worker]:
    from services.encoding.encoder import Encoder
    from services.encoding.model_files import chosen_folder
    from services.router.worker import worker

    settings = host.settings
    routing = LocalCharter(settings.fleet).current().router if settings.fleet.exists() else Routing()
    with interruptible():
        return [worker(host.bus, Encoder(chosen_folder(settings, routing)))]


async def notifier(host: Host) -> list[Worker]:
    import aiohttp

    from services.desk import sign_in
    from services.notifier import worker
    from services.notifier.chat import Courier
    from services.notifier.webhooks import Webhooks

    # No limit on connections and no cookies: one department's webhook must not affect another's.
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
    )
    http, settings = await host.resources.enter_async_context(session), host.settings
    webhooks = Webhooks(http, LocalCharter(settings.fleet), host.environment, host.secrets.webhook_secret)
    courier = Courier(host.bus, await _accounts(host), sign_in.address(settings))
    host.resources.push_async_callback(courier.aclose)
    return [worker(host.bus, webhooks), Doer(CHAT, courier.work, slots=256)]


async def ingress(host: Host) -> list[Worker]:
    from services.ingress import running

    return [await host.resources.enter_async_context(running(host.bus, await _accounts(host)))]


async def _accounts(host: Host) -> "Accounts":
    from services.platforms.accounts import Accounts

    accounts = Accounts(LocalCharter(host.settings.fleet).current, host.environment)
    return await host.resources.enter_async_context(aclosing(accounts))


async def transcriber(host: Host) -> list[Worker]:
    from services.transcriber import worker

    return [worker(host.bus, LocalCharter(host.settings.fleet), host.environment)]


async def agent(host: Host) -> list[Worker]:
    file = host.settings.fleet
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
    embeddings = Embeddings(local, host.environment)
    for name, profile in profiles.items():
        models = await host.resources.enter_async_context(aclosing(Models(local, name, host.environment)))
        models.prepare()
        folder = ProfileFolder(file, name)
        workers.append(worker(host.bus, name, folder, models, stops, profile.concurrency, embeddings))
    return workers


def _profiles_to_serve(charter: Charter, departments: Sequence[str]) -> dict[str, Profile]:
    agents = [charter.addressee(name) for name in departments] or list(charter.agents)
    if unstaffed := [name for name in agents if name not in charter.agents]:
        raise FleetError(f"'{unstaffed[0]}' has no agent. Give its profile a 'model' in the charter.")
    return {charter.profile_of(agent): charter.agents[agent] for agent in agents}


async def archive(host: Host) -> list[Worker]:
    from services.cli.records.keeper import keeping

    await host.resources.enter_async_context(keeping(host.bus))
    return []
