"""The notifier: a doer that tells people and departments what happened."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

import aiohttp

from bus.core import Bus
from bus.handlers import Doer, Output, Worker
from schemas.charter_file import LocalCharter
from schemas.envelope import Event
from schemas.events.messages import NoticePosted, WebhookDelivered
from schemas.events.operations import WorkFailed
from schemas.wiring import CHAT, NOTIFIER
from services.desk import repeats, sign_in
from services.hosting import Host
from services.notifier import notices
from services.notifier.chat import Courier
from services.notifier.webhooks import Webhooks
from services.platforms.accounts import Accounts


async def make(host: Host) -> list[Worker]:
    local, resources = LocalCharter(host.settings.fleet), host.resources
    # No limit on connections and no cookies: one department's webhook must not affect another's.
    http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())
    await resources.enter_async_context(http)
    webhooks = Webhooks(http, local, host.environment, host.secrets.webhook_secret)
    accounts = await resources.enter_async_context(aclosing(Accounts(local.current, host.environment)))
    courier = Courier(host.bus, accounts, sign_in.address(host.settings))
    resources.push_async_callback(courier.aclose)
    return [_worker(host.bus, webhooks), Doer(CHAT, courier.work, slots=256)]


def _worker(bus: Bus, webhooks: Webhooks) -> Doer:
    async def notify(event: Event[Any]) -> Sequence[Output]:
        match event.data:
            case NoticePosted(webhook=str(department)):
                await webhooks.deliver(department, event, (await repeats.of_post(bus, event)).key)
                return [event.then(WebhookDelivered(department=department), notices.ACTOR)]
            case WorkFailed():
                failed = await bus.log.get([event.data.event])
                return notices.of_failure(event, failed[0])
            case _:
                return await bus.read(lambda state: notices.of(state, event))

    # A hanging webhook holds one slot, so there are more slots than any company has departments.
    return Doer(NOTIFIER, notify, slots=512)
