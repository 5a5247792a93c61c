from contextlib import AsyncExitStack
from functools import cache

import pytest
from hypothesis import settings

from bus import settling
from services.cli.running.host import WORKERS
from services.encoding import encoder
from tests.support.fleet import CHARTER, Fleet
from tests.support.redis_server import RedisServer

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

_Encoder = encoder.Encoder


@cache
def _shared_encoder(folder):
    """The real one, loaded once, and asked once for each text."""
    return cache(_Encoder(folder))


@pytest.fixture(scope="session")
def shared_redis():
    with RedisServer(appendfsync="no") as server:
        yield server


@pytest.fixture
def redis_url(shared_redis):
    """An empty Redis. A test that stops or reconfigures its server takes `private_redis` instead."""
    shared_redis.client.flushall()
    return shared_redis.url


@pytest.fixture
def private_redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
async def start_fleet(tmp_path, redis_url, monkeypatch):
    """Starts a fleet in `tmp_path`, so files that its charter names can be written there first.

    At the end, replay must agree with the views, and only `fleet.expected_dead_letters` may be left.
    """
    monkeypatch.setattr(encoder, "Encoder", _shared_encoder)
    monkeypatch.setattr(settling, "FIRST_DELAY_S", 0.01)
    async with AsyncExitStack() as stack:

        async def start(charter=CHARTER, *, environment=None, workers=WORKERS, redis_url=redis_url):
            fleet = await stack.enter_async_context(Fleet(tmp_path, redis_url, environment))
            await fleet.apply(charter)
            await fleet.start(*workers)
            return fleet

        yield start


@pytest.fixture
async def fleet(start_fleet):
    """A running fleet with the charter in tests/support/fleet.py."""
    return await start_fleet()
