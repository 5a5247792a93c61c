import asyncio
import signal
from collections import Counter
from contextlib import AsyncExitStack
from itertools import count

import pytest
from redis.crc import key_slot

from bus.location import Location
from schemas.errors import FleetError
from services.cli.running.host import WORKERS
from tests.support import topologies
from tests.support.fleet import CHARTER, FOR_TECH, Fleet
from tests.support.waiting import until


async def running(stack, folder, url):
    folder.mkdir(exist_ok=True)
    fleet = await stack.enter_async_context(Fleet(folder, url))
    await fleet.apply(CHARTER)
    await fleet.start(*WORKERS)
    return fleet


async def loses_nothing_when_killed(fleet, primary):
    accepted, numbers = [], count()

    async def send():
        while len(accepted) < 120:
            message = {"text": FOR_TECH, "id": f"m{next(numbers)}"}
            while (reply := await fleet.operator.post("/api/messages", message)).status != 202:
                assert reply.status == 503, reply.body
                await asyncio.sleep(0.05)
            accepted.append(reply.body["trail"])
            if len(accepted) == 60:
                primary.kill()

    async with asyncio.timeout(60):
        await asyncio.gather(*(send() for _ in range(8)))

    async def all_opened():
        return len(await fleet.events("handoff.opened")) >= len(accepted)

    await until(all_opened, seconds=30)
    await fleet.idle()
    assert Counter(event.trail for event in await fleet.events("handoff.opened")) == Counter(accepted)


async def test_sentinel_failover_under_load_loses_no_accepted_message(tmp_path):
    with topologies.sentinel() as (url, primary, _):
        async with AsyncExitStack() as stack:
            await loses_nothing_when_killed(await running(stack, tmp_path, url), primary)


async def test_a_message_is_not_accepted_until_a_replica_has_it(tmp_path):
    with topologies.sentinel() as (url, _, replica):
        async with AsyncExitStack() as stack:
            fleet, message = await running(stack, tmp_path, url), {"text": FOR_TECH, "id": "m"}
            await fleet.stop("tools")
            replica.process.send_signal(signal.SIGSTOP)
            assert "no replica" in (await fleet.operator.post("/api/messages", message)).error(503)
            replica.process.send_signal(signal.SIGCONT)
            await fleet.operator.say(**message)
            await fleet.event("handoff.opened")
            assert len(await fleet.events("message.received")) == 1


async def test_a_cluster_spreads_fleets_and_fails_over(tmp_path):
    names = [f"fleet{number}" for number in range(50)]
    first, last = (pick(names, key=lambda name: key_slot(name.encode())) for pick in (min, max))
    with topologies.cluster() as (url, primaries, _):
        async with AsyncExitStack() as stack:
            one, other = [
                await running(stack, tmp_path / name, f"{url}?fleet={name}") for name in (first, last)
            ]
            assert "H-1" in await other.operator.ask(FOR_TECH)
            assert [bool(node.client.dbsize()) for node in primaries] == [True, False, True]
            await loses_nothing_when_killed(one, primaries[0])
            assert "H-2" in await other.operator.ask(FOR_TECH)


@pytest.mark.parametrize(
    "url", ["redis+sentinel://a:1", "redis+other://a/b", "http://a", "redis://a?fleet=a}b"]
)
def test_a_bad_url_is_explained(url):
    with pytest.raises(FleetError, match="FLEETBUS_REDIS_URL"):
        Location.of(url)
