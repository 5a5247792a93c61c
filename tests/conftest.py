import pytest
from hypothesis import settings

from tests.support.redis_server import RedisServer

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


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
