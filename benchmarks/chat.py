"""Chat through real processes, against the stand-in servers in this process. The last line is JSON.

python -m benchmarks.chat [rocketchat] [slack]    (on Linux: CPU is read from /proc)
"""

import asyncio
import json
import sys
import time
from itertools import cycle

import uvloop
import yaml

from benchmarks.agents import IDLE_S, cpu_seconds
from benchmarks.rig import QUESTION, spread
from tests.standins.model import Model
from tests.support.agents import staffed_charter
from tests.support.chat import SERVERS, Office
from tests.support.processes import Sandbox
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

FLOOD = 10_000
ROOMS = 200
ASKERS = 50
"""They take turns, so that none reaches the limit on one person's messages."""


class Stopwatch:
    """Times a mention on the server's own thread: from sending it out to having stored the reply."""

    def __init__(self, office, askers):
        self._askers = cycle(askers)
        self._office, self._loop = office, asyncio.get_running_loop()
        self._emit, office.server._emit = office.server._emit, self._watch
        self._sent, self._replied = 0.0, None

    def _watch(self, post, change):
        if change == "new" and post.author == self._office.server.bot:
            self._loop.call_soon_threadsafe(self._replied.set_result, time.perf_counter())
        elif change == "new" and QUESTION in post.text:
            self._sent = time.perf_counter()
        self._emit(post, change)

    async def reply_ms(self):
        self._replied = self._loop.create_future()
        self._office.mention(next(self._askers), QUESTION)
        return (await asyncio.wait_for(self._replied, 60) - self._sent) * 1000

    async def one_at_a_time(self, count):
        found = []
        for _ in range(count):
            await asyncio.sleep(3 * IDLE_S)
            found.append(await self.reply_ms())
        return found


async def flood(office, watch, edge, redis, thread):
    """It ends with a mention, whose reply shows that all before it were read."""
    server = office.server

    async def chatter():
        for number in range(FLOOD):
            server.say(
                office.general, office.sam, f"Chatter {number}", thread=thread and thread[number % 1000]
            )

    def changes():
        return redis.client.info("persistence")["rdb_changes_since_last_save"]

    written, used, started = changes(), cpu_seconds(edge), time.perf_counter()
    server._wait(chatter())
    await watch.reply_ms()
    return {
        "a_second": round(FLOOD / (time.perf_counter() - started)),
        "a_second_of_ingress_cpu": round(FLOOD / (cpu_seconds(edge) - used)),
        "redis_writes_with_one_turn": changes() - written,
    }


async def catching_up(office, watch):
    server, found = office.server, []
    rooms = [server.add_room(f"room{number}", office.sam) for number in range(ROOMS)]
    history = next(route for route, action in server.actions.items() if action == "history")
    for room in rooms:
        server.say(room, office.sam, "Chatter")
    for _ in range(3):
        done = server.calls[history] + ROOMS
        server.drop_sockets()
        await until(server.listeners, seconds=60)
        while server.calls[history] < done:
            found += await watch.one_at_a_time(1)
    return spread(found) | {"mentions": len(found)}


async def measure(name):
    async with Model(lambda _: "Under Settings, then Billing.", records=False) as model:
        with SERVERS[name]() as server, RedisServer() as redis:
            office = Office(server)
            askers = {f"asker{number}": server.add_user(f"asker{number}") for number in range(ASKERS)}
            company = yaml.safe_load(office.charter(office.account(profile="support")))
            company["people"] |= {asker: {name: user} for asker, user in askers.items()}
            charter = staffed_charter(model, {"support": {}}, yaml.safe_dump(company))
            with Sandbox(charter, FLEETBUS_REDIS_URL=redis.url, **office.environment) as box:
                children = (await asyncio.to_thread(box.up)).children()
                edge = children["edge"]
                await until(server.listeners)
                watch = Stopwatch(office, askers.values())
                await watch.one_at_a_time(20)
                before = {process: cpu_seconds(pid) for process, pid in children.items()}
                yield "mention_to_reply_ms", spread(await watch.one_at_a_time(100))
                used = {process: cpu_seconds(pid) - before[process] for process, pid in children.items()}
                yield "cpu_ms_a_mention", {process: round(total * 10, 1) for process, total in used.items()}
                yield "while_catching_up_on_200_rooms_ms", await catching_up(office, watch)
                yield "unaddressed", await flood(office, watch, edge, redis, None)
                threads = [server.say(office.general, office.sam, "A subject") for _ in range(1000)]
                yield "unaddressed_in_threads", await flood(office, watch, edge, redis, threads)


async def main():
    results = {}
    for name in sys.argv[1:] or SERVERS:
        async for figure, value in measure(name):
            results.setdefault(name, {})[figure] = value
            print(name, figure, value, file=sys.stderr)
    print(json.dumps(results))


if __name__ == "__main__":
    uvloop.run(main())
