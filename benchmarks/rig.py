"""A real fleet with agents, whose stand-in model runs in this process and notes when it is asked."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from statistics import quantiles

import aiohttp

from services.views import fleet_bus
from tests.standins.model import Model
from tests.support.agents import staffed_charter
from tests.support.processes import Sandbox
from tests.support.redis_server import RedisServer

QUESTION = "A customer asks how they can change the address on their invoices."


class Rig:
    def __init__(self, box, bus, http, model):
        self.box, self.bus, self.http, self.model = box, bus, http, model
        self._waiting = {}

    async def post(self, path, **body):
        async with self.http.post(path, json=body) as reply:
            assert reply.status < 300, await reply.text()
            return await reply.json()

    async def turn(self, conversation, text=QUESTION, to="support", until="agent.replied"):
        """Milliseconds from sending a message until a reader of the log has the reply."""
        self._waiting[until, f"operator~{conversation}"] = done = asyncio.get_running_loop().create_future()
        started = time.perf_counter()
        await self.post("/api/messages", text=text, to=to, conversation=conversation)
        return (await asyncio.wait_for(done, 120) - started) * 1000

    async def listen(self):
        async for stored in self.bus.log.follow((await self.bus.log.latest(1))[0].id):
            if stored.type in ("agent.replied", "discussion.ended", "turn.ended"):
                data = json.loads(stored.json)["data"]
                where = data.get("conversation") or data["dialogue"].removeprefix("support|")
                if done := self._waiting.pop((stored.type, where), None):
                    done.set_result(time.perf_counter())


@asynccontextmanager
async def rig(profiles, **charter):
    """Under `up`, on a Redis that syncs every write."""
    async with Model(lambda _: "Under Settings, then Billing.", records=False) as model:
        with (
            RedisServer() as redis,
            Sandbox(staffed_charter(model, profiles, **charter), FLEETBUS_REDIS_URL=redis.url) as box,
        ):
            up = await asyncio.to_thread(box.up)
            headers, pool = {"Authorization": f"Bearer {box.token}"}, aiohttp.TCPConnector(limit=100)
            async with (
                fleet_bus(redis.url) as bus,
                aiohttp.ClientSession(box.url, headers=headers, connector=pool) as http,
            ):
                made = Rig(box, bus, http, model)
                made.up, listener = up, asyncio.create_task(made.listen())
                try:
                    for number in range(20):
                        await made.turn(f"warm{number}")
                    yield made
                finally:
                    listener.cancel()


def after(seconds, script):
    async def delayed(request):
        await asyncio.sleep(seconds)
        return script(request)

    return delayed


def spread(milliseconds):
    percentiles = quantiles(milliseconds, n=100, method="inclusive")
    return {"p50": round(percentiles[49], 1), "p99": round(percentiles[98], 1)}
