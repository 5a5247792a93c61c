"""The repeats that docs/guarantees.md admits to. If one of these fails, the page can promise more."""

import random

import aiohttp
import pytest

from services.notifier.posting import Posting
from tests.chaos.relay import Relay
from tests.support.chat import SERVERS, Office
from tests.support.fleet import FOR_TECH
from tests.support.waiting import until


@pytest.mark.parametrize(("platform", "posts"), [("rocketchat", 1), ("slack", 2)])
async def test_only_slack_shows_the_post_of_a_stalled_worker_twice(start_fleet, monkeypatch, platform, posts):
    send, stalled = Posting._send, []

    async def stall_the_first(*arguments):
        """The entry is tried again, as after a lease, while the first attempt has yet to send."""
        if not stalled:
            stalled.append(send(*arguments))
            raise TimeoutError
        return await send(*arguments)

    monkeypatch.setattr(Posting, "_send", stall_the_first)
    with SERVERS[platform]() as server:
        office = Office(server)
        fleet = await start_fleet(office.charter(), environment=office.environment)
        await until(server.listeners)
        office.dm(office.nina, "!help")
        await office.hears("Commands start")
        await stalled[0]
        await fleet.idle()

        assert len(office.holding("Commands start")) == posts


async def test_a_call_with_no_id_is_done_again_if_its_answer_is_lost(fleet, shared_redis):
    headers = {"Authorization": f"Bearer {fleet.operator.token}"}
    async with (
        Relay(shared_redis.folder / "relay", fleet.port, random.Random(1)) as relay,
        aiohttp.ClientSession(connector=aiohttp.UnixConnector(relay.path), headers=headers) as http,
    ):
        relay.loss = 1
        with pytest.raises(aiohttp.ClientError):
            await http.post("http://localhost/api/messages", json={"text": FOR_TECH})
    await fleet.operator.say(FOR_TECH)
    await fleet.idle()

    assert len(await fleet.events("handoff.opened")) == 2
