"""What reaches the handoff writer, and whom its decisions reach, with no server and no worker loop."""

from unittest.mock import AsyncMock

import pytest
from fakeredis import FakeAsyncRedis

from bus.connection import lua
from bus.core import Bus
from bus.metrics import QueueMetrics
from bus.queue import Queue
from bus.settling import Settler
from schemas.charter import Charter
from schemas.envelope import Event
from schemas.events.handoffs import DeadlinePassed, HandoffRequested
from schemas.events.messages import MessageReceived
from schemas.events.operations import CharterSubmitted
from schemas.wiring import WIRING
from services.handoff import WORKER
from services.views import VIEWS
from services.views.handoffs import HANDOFFS

CHARTER = {"departments": {"tech": {"owns": ["bugs"], "sla": "1h"}}}


async def publish(bus, data):
    await bus.publish(Event(data, "T-1", "operator", "operator"), once=repr(data))


async def decide(bus, data):
    """Returns what the writer decides about it."""
    await publish(bus, data)
    size, deliveries = await bus.log.size(), await Queue(bus, WORKER.queue).read(10, None)
    await bus.commit(await Settler(bus, WORKER.queue, QueueMetrics(WORKER.queue)).decide(WORKER, deliveries))
    return [event.data for event in (await bus.log.trail("T-1"))[size:]]


async def waiting(bus):
    return {queue: count for queue, count in (await bus.backlog()).items() if count}


@pytest.fixture
async def bus(monkeypatch):
    # fakeredis does not know the line of flags that a script may start with.
    for module in ("commit", "log", "queue", "records"):
        monkeypatch.setattr(f"bus.{module}.lua", lambda *names: lua(*names).replace("#!", "--", 1))
    async with FakeAsyncRedis(decode_responses=True, protocol=2) as redis:
        bus = Bus(redis, redis, WIRING, VIEWS)
        # Nor does it report its memory.
        bus.server.check_room = AsyncMock()
        await decide(bus, CharterSubmitted(version=Charter.model_validate(CHARTER).version, charter=CHARTER))
        await bus.redis.delete(bus.keys.backlog)
        yield bus


async def test_a_message_waits_for_the_router_alone(bus):
    await publish(bus, MessageReceived(conversation="c", text="Hello"))

    assert await waiting(bus) == {"router": 1}


async def test_an_opened_handoff_is_in_the_view_and_waits_for_the_notifier(bus):
    (opened,) = await decide(bus, HandoffRequested(to="tech", title="A bug"))

    assert (await bus.get(HANDOFFS, "H-1")).deadline == opened.at + 3_600_000
    assert await waiting(bus) == {"notifier": 1}


@pytest.mark.parametrize(("conversation", "queued"), [(None, {}), ("c", {"notifier": 1})])
async def test_a_refusal_is_an_event_and_is_passed_on_if_a_conversation_asked(bus, conversation, queued):
    (refused,) = await decide(bus, HandoffRequested(to="legal", title="A case", conversation=conversation))

    assert (refused.type, refused.reason) == ("handoff.refused", "invalid")
    assert await waiting(bus) == queued


async def test_a_deadline_that_has_since_moved_is_ignored(bus):
    (opened,) = await decide(bus, HandoffRequested(to="tech", title="A bug"))

    assert await decide(bus, DeadlinePassed(handoff="H-1", deadline=opened.deadline - 1)) == []
    (reminded,) = await decide(bus, DeadlinePassed(handoff="H-1", deadline=opened.deadline))
    assert reminded.type == "handoff.reminded"
