import asyncio
from dataclasses import dataclass

import pytest

from bus import settling
from bus.core import Bus
from bus.worker import serve
from tests.bus.toys import VIEWS, WIRING


@dataclass
class Replica:
    task: asyncio.Task
    stop: asyncio.Event


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(settling, "FIRST_DELAY_S", 0.01)


@pytest.fixture
async def bus(redis_url):
    async with Bus.at(redis_url, WIRING, VIEWS) as bus:
        yield bus


@pytest.fixture
async def start(bus, redis_url):
    """Starts a replica with connections of its own. If it fails, so does the test."""
    replicas = []

    async def run(workers, stop, lease_ms):
        async with Bus.at(redis_url, WIRING, VIEWS) as own:
            await serve(own, workers, stop, lease_ms)

    def start(*workers, lease_ms=60_000):
        stop = asyncio.Event()
        replicas.append(Replica(asyncio.create_task(run(workers, stop, lease_ms)), stop))
        return replicas[-1]

    yield start
    for replica in replicas:
        replica.stop.set()
    async with asyncio.timeout(20):
        await asyncio.gather(*(replica.task for replica in replicas))
