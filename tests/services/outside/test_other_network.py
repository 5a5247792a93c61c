"""A group member behind a cable that is pulled. CONTRIBUTING.md says how to run this."""

import asyncio
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from bus.queue import GROUP
from services.cli.running.host import WORKERS
from services.desk import status
from tests.support import processes
from tests.support.agents import staffed_charter
from tests.support.processes import Sandbox, wait_for
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

NEAR, FAR = "10.77.0.1", "10.77.0.2"

pytestmark = [
    pytest.mark.skipif(not os.environ.get("TEST_NAMESPACES"), reason="Set TEST_NAMESPACES=1, on Linux."),
    pytest.mark.usefixtures("private_network"),
]


def ip(words, prefix=()):
    subprocess.run([*prefix, "ip", *words.split()], check=True)


@contextmanager
def running(*words):
    with subprocess.Popen(words, stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def far():
    """The words that run a command in a second namespace, which one cable joins to this one."""
    with running("unshare", "--net", "sh", "-c", "echo; exec sleep 600") as holder:
        holder.stdout.readline()
        there = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        ip(f"link add name near type veth peer name far netns {holder.pid}")
        try:
            ip(f"address add {NEAR}/24 dev near")
            ip("link set near up")
            for words in (f"address add {FAR}/24 dev far", "link set far up", "link set lo up"):
                ip(words, there)
            yield there
        finally:
            ip("link delete near")


@pytest.fixture
def far_model(far):
    words = ("-m", "tests.standins.model", "--seconds", "2", "--text", "Tech is ready.")
    with running(*far, sys.executable, *words) as server:
        yield server.stdout.readline().decode().strip()


@pytest.fixture
def tcp_redis(private_network):
    with RedisServer(**{"protected-mode": "no"}) as server:
        server.client.config_set("port", 6379)
        yield server


async def test_a_group_survives_a_member_being_cut_off_in_mid_call(
    tcp_redis, far, far_model, model, start_fleet, monkeypatch
):
    model.script = lambda request: "Support is ready." if "Ready?" in request.last else "PASS"
    profiles = {"support": {}, "tech": {"base_url": far_model}}
    charter = staffed_charter(model, profiles, groups={"launch": {"members": ["support", "tech"]}})
    fleet = await start_fleet(charter, workers=set(WORKERS) - {"agent"}, redis_url=tcp_redis.url)

    async def tech_is(online):
        async def check():
            rows = await status.read(await fleet.caller())
            return [row for row in rows if row["agents"] == ["tech"] and row["online"] == online]

        return (await until(check, seconds=60))[0]

    async def spoken(conversation, discussions):
        async def ended():
            return len(await fleet.events("discussion.ended")) == discussions

        await until(ended, seconds=90)
        return await fleet.operator.told(conversation)

    with ExitStack() as stack:
        here = stack.enter_context(Sandbox(charter, FLEETBUS_REDIS_URL=tcp_redis.url))
        there = stack.enter_context(Sandbox(charter, FLEETBUS_REDIS_URL=f"redis://{NEAR}:6379"))
        await asyncio.to_thread(here.worker, "agent", "--department", "support")
        monkeypatch.setattr(processes, "FLEETBUS", (*far, *processes.FLEETBUS))
        worker = await asyncio.to_thread(there.worker, "agent", "--department", "tech")
        await tech_is(online=1)

        await fleet.operator.say("Ready?", to="launch", conversation="whole")
        whole = await spoken("whole", 1)
        assert whole[:2] == ["Support is ready.", "Tech is ready."]

        await fleet.operator.say("Ready?", to="launch", conversation="cut")
        queue = fleet.bus.keys.queue("agent:tech")
        await asyncio.to_thread(wait_for, lambda: tcp_redis.client.xpending(queue, GROUP)["pending"])
        ip("link set near down")
        assert (await tech_is(online=0))["backlog"] == 1
        assert await fleet.operator.ask("Ready?", to="support") == "Support is ready."
        # Long enough for the worker to give up its connections, and not only for TCP to send again.
        await asyncio.to_thread(worker.until_it_says, "Waiting for Redis")
        assert await fleet.operator.told("cut") == ["Support is ready."]

        ip("link set near up")
        assert await spoken("cut", 2) == whole
        assert (await tech_is(online=1))["replicas"][0]["pid"] == worker.pid
