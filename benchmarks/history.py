"""Years of history: replay's speed and memory, opening an archived trail, and Redis's memory under load.

    python -m benchmarks.history [EVENTS]

A real fleet handles one request of each kind, and those events are repeated under new names.
"""

import asyncio
import gc
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from bus import replay
from bus.archive.moving import FILE_EVENTS
from bus.codec import Stored
from services.cli.records.keeper import archive_older
from services.cli.running.host import WORKERS
from services.cli.site import Site
from services.desk import trails
from services.desk.caller import Caller
from tests.standins.model import Model
from tests.support.agents import obedient, staffed_charter
from tests.support.fleet import FOR_TECH, Fleet
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

EVENTS = 100_000
TRAILS = 200


async def sample(folder, url):
    """The fleet's first events; and those of a handoff from start to end, and of an agent's turn."""
    async with Model(obedient) as model, Fleet(folder, url) as fleet:
        await fleet.apply(staffed_charter(model, {"support": {}}))
        await fleet.start(*WORKERS)
        await fleet.operator.say("Warm up", to="support")
        await until(lambda: fleet.events("agent.replied"), seconds=120)
        await fleet.idle()
        start = await fleet.bus.log.size()
        await fleet.operator.ask(FOR_TECH, conversation="sample-bug")
        for verb in ("approve", "complete"):
            await fleet.operator.do(verb, "H-1")
        await fleet.operator.ask("How do I reset my password?", to="support", conversation="sample-talk")
        await fleet.idle()
        log = [each async for page in fleet.bus.log.scan() for each in page]
        await fleet.bus.redis.flushall()
    return log[:start], log[start:]


def repeated(requests, number):
    """The events' ids, trails, conversations and handoff are new each time."""
    milliseconds = int(requests[0].id.partition("-")[0]) - 10**9 + number * 1000
    ids = {each.id: f"{milliseconds}-{at}" for at, each in enumerate(requests)}

    def renamed(match):
        word = match[0]
        return f"H-{number}" if word == "H-1" else ids.get(word) or f"{word}{number}"

    names = re.compile(r"\d{13}-\d+|H-1\b|T-[0-9a-f]{20}|sample-\w+")
    return [Stored(ids[each.id], each.type, names.sub(renamed, each.json)) for each in requests]


async def commit(bus, events, name):
    """Through the real commit and folds, under the ids that they refer to, and into no queue."""

    def plan(state):
        return bus.step().once(name, map(bus.log.decode, events), state)

    step = await bus.read(plan)
    appends = iter(events)
    operations = []
    for operation in step.operations:
        if operation[0] == "append":
            stored = next(appends)
            operations.append(
                ("write", "XADD", bus.keys.log, stored.id, "type", stored.type, "json", stored.json)
            )
            operations += [("write", "RPUSH", key, stored.id) for key in operation[3:]]
        elif operation[0] != "enqueue":
            operations.append(operation)
    step.operations = operations
    await bus.commit([step])


async def fill(bus, opening, requests, events):
    """Returns the number of handoffs, the seconds spent archiving, and Redis's MB after each archiving."""
    earliest = int(requests[0].id.partition("-")[0]) - 10**9
    await commit(bus, [each._replace(id=f"{earliest}-{at}") for at, each in enumerate(opening)], "opening")
    rounds, seconds, memory = events // len(requests), 0.0, []
    for number in range(1, rounds + 1):
        await commit(bus, repeated(requests, number), str(number))
        if number % (FILE_EVENTS // len(requests)) == 0 or number == rounds:
            started = time.perf_counter()
            await archive_older(bus, 0)
            seconds += time.perf_counter() - started
            memory.append(round((await bus.redis.info("memory"))["used_memory"] / 2**20, 1))
    return rounds, seconds, memory


async def trail_milliseconds(bus, handoffs):
    caller, times = await Caller.of(bus, "operator"), []
    for number in random.Random(1).choices(range(1, handoffs), k=TRAILS):
        started = time.perf_counter()
        assert len(await trails.read(caller, f"H-{number}")) > 5
        times.append((time.perf_counter() - started) * 1000)
    return times


async def replay_alone(site):
    # As the command line has it.
    gc.set_threshold(100_000)
    async with site.bus() as bus:
        started, cpu = time.perf_counter(), time.process_time()
        report = await replay.verify(bus)
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    assert not report.differing, list(report.differing)
    peak = re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    rates = {"events_per_s": report.events / seconds, "events_per_cpu_s": report.events / cpu}
    print(json.dumps({name: round(value) for name, value in (rates | {"peak_mb": int(peak) / 1024}).items()}))


def site_at(folder, url):
    return Site({"FLEETBUS_HOME": str(folder), "FLEETBUS_REDIS_URL": url})


async def main(events):
    with RedisServer(appendonly="no") as server, tempfile.TemporaryDirectory() as name:
        opening, requests = await sample(Path(name), server.url)
        async with site_at(name, server.url).bus() as bus:
            handoffs, seconds, memory = await fill(bus, opening, requests, events)
            far = site_at(Path(name, "far"), server.url)
            serving = asyncio.create_task(bus.archive.answer())
            here = await trail_milliseconds(bus, handoffs)
            async with far.bus() as other:
                elsewhere = await trail_milliseconds(other, handoffs)
            serving.cancel()
            size = await bus.log.size()
        # In a process of its own, so that its peak memory is its own.
        command = [sys.executable, "-m", "benchmarks.history", "replay", name, server.url]
        replayed = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        on_disk = {
            kind: round(sum(file.stat().st_size for file in Path(name).rglob(pattern)) / size)
            for kind, pattern in (("files", "*.gz"), ("index", "*.sqlite"))
        }
    figures = {
        "events": size,
        "replay": replayed,
        "archived_per_s": round(size / seconds),
        "bytes_per_event": on_disk,
        "redis_mb": memory[:: max(len(memory) // 10, 1)],
    }
    for where, times in (("trail_ms", here), ("trail_ms_elsewhere", elsewhere)):
        figures[where] = {"p50": round(statistics.median(times), 1), "max": round(max(times), 1)}
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    if sys.argv[1:2] == ["replay"]:
        uvloop.run(replay_alone(site_at(*sys.argv[2:])))
    else:
        uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else EVENTS))
