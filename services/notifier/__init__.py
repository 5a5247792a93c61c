"""The notifier: a doer that tells people and departments what happened."""

from collections.abc import Sequence
from typing import Any

from bus.core import Bus
from bus.handlers import Doer, Output
from schemas.envelope import Event
from schemas.events.messages import NoticePosted, WebhookDelivered
from schemas.events.operations import WorkFailed
from schemas.wiring import NOTIFIER
from services.desk import repeats
from services.notifier import notices
from services.notifier.webhooks import Webhooks


def worker(bus: Bus, webhooks: Webhooks) -> Doer:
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
