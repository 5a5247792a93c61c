"""Makes the workers that join several packages. Each imports its own, so a process pays for no others."""

from contextlib import aclosing
from typing import TYPE_CHECKING

from bus.handlers import Doer, Worker
from schemas.charter_file import LocalCharter
from schemas.wiring import CHAT
from services.hosting import Host

if TYPE_CHECKING:
    from services.platforms.accounts import Accounts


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


async def archive(host: Host) -> list[Worker]:
    from services.cli.records.keeper import keeping

    await host.resources.enter_async_context(keeping(host.bus))
    return []
