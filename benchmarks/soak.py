"""Whether memory levels off under a steady load, in a fleet under `up`. The last line is JSON.

    python -m benchmarks.soak [MINUTES]    (20 by default; on Linux)

Each round is an agent's turn, and a handoff that is routed, approved and completed: 20 events.
History leaves Redis after a minute. Last, a burst of rounds is timed beside one of ten times as many.
"""

import asyncio
import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import mean

import uvloop

from benchmarks.fleet import megabytes
from benchmarks.rig import rig
from schemas.charter import OPERATOR
from services.cli.records.keeper import Policy
from services.desk import tokens
from services.desk.caller import Caller
from tests.support.waiting import until

MINUTES, ROUNDS_PER_S, SAMPLES, BURST = 20, 4, 100, 20
CONVERSATIONS, TURNS_EACH = 10 * BURST, 3
PEOPLE = [f"p{number}" for number in range(20)]
PARTS = {"early": slice(20, 35), "middle": slice(50, 65), "late": slice(85, 100)}
"""Of the samples. Before the first part, the log is still filling up to its minute."""
WORDS = "export invoice login search upload report billing calendar printer mobile browser sync".split()  # noqa: SIM905


async def one_round(fleet, number):
    # Conversations take turns, so that none has two messages waiting.
    conversation = f"talk{number // (TURNS_EACH * CONVERSATIONS)}-{number % CONVERSATIONS}"
    await asyncio.gather(fleet.turn(conversation), hand_off(fleet, number))


async def hand_off(fleet, number):
    text = f"The product crashes because of a bug in {' '.join(random.Random(number).sample(WORDS, 3))}"
    requester, member = (fleet.tokens[each % len(PEOPLE)] for each in (number, number + 1))
    sent = await post(fleet, requester, "/api/messages", text=text, to="tech", conversation=f"bug{number}")
    routed = await fleet.bus.log.outcome(sent["event"], 120)
    opened = await fleet.bus.log.outcome(routed.id, 120)
    for verb in ("approve", "complete"):
        await post(fleet, member, f"/api/handoffs/{opened.data.handoff}/{verb}")


async def post(fleet, token, path, **body):
    async with fleet.http.post(path, json=body, headers={"Authorization": f"Bearer {token}"}) as reply:
        assert reply.status < 300, await reply.text()
        return await reply.json()


async def steady_load(fleet, seconds):
    started = time.monotonic()
    async with asyncio.TaskGroup() as rounds:
        for number in range(round(seconds * ROUNDS_PER_S)):
            await asyncio.sleep(started + number / ROUNDS_PER_S - time.monotonic())
            rounds.create_task(one_round(fleet, number))


async def memory(fleet):
    """Megabytes: what each has allocated. PSS would move as other programs share its libraries."""
    workers = {name: megabytes(pid, "Anonymous") for name, pid in fleet.up.children().items()}
    return workers | {"redis": (await fleet.bus.redis.info("memory"))["used_memory"] / 1e6}


async def samples_of(fleet, seconds):
    """The samples, and what Redis held as each part ended."""
    started, samples, holdings = time.monotonic(), [], []
    for number in range(1, SAMPLES + 1):
        await asyncio.sleep(started + seconds * number / SAMPLES - time.monotonic())
        samples.append(await memory(fleet))
        if any(number == part.stop for part in PARTS.values()):
            holdings.append(await holding(fleet.bus))
    return samples, holdings


async def holding(bus):
    """Redis's megabytes by kind of key."""
    kinds, keys = Counter(), [key async for key in bus.redis.scan_iter(count=1000)]
    pipeline = bus.redis.pipeline(transaction=False)
    for key in keys:
        pipeline.memory_usage(key, samples=0)
    for key, size in zip(keys, await pipeline.execute(), strict=True):
        kinds[re.match(r"(view:|live:)?\w+", key.removeprefix(bus.keys.prefix))[0]] += (size or 0) / 1e6
    return kinds


def cpu_seconds(fleet, redis_pid):
    pids = [fleet.up.pid, *fleet.up.children().values(), redis_pid]
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in stats) / 100


async def burst(fleet, redis_pid, first, rounds):
    async def is_idle():
        return not any((await fleet.bus.backlog()).values())

    started, cpu = time.monotonic(), cpu_seconds(fleet, redis_pid)
    await asyncio.gather(*(one_round(fleet, number) for number in range(first, first + rounds)))
    await until(is_idle, seconds=120)
    seconds, cpu = time.monotonic() - started, cpu_seconds(fleet, redis_pid) - cpu
    return {"seconds": seconds, "cpu_seconds": cpu, "total_mb": sum((await memory(fleet)).values())}


async def measure(seconds):
    people = {name: {} for name in ("sam", "olga", *PEOPLE)}
    async with rig({"support": {}}, people=people, departments={"tech": {"members": PEOPLE}}) as fleet:
        bus, children = fleet.bus, fleet.up.children()
        operator = await Caller.of(bus, OPERATOR)
        fleet.tokens = [(await tokens.create(operator, "person", name))["token"] for name in PEOPLE]
        await Policy(after="1m").save(bus)
        redis_pid = (await bus.redis.info("server"))["process_id"]
        cpu = cpu_seconds(fleet, redis_pid) + time.process_time()
        _, (samples, holdings) = await asyncio.gather(steady_load(fleet, seconds), samples_of(fleet, seconds))
        cores = (cpu_seconds(fleet, redis_pid) + time.process_time() - cpu) / seconds
        totals = {"events": await bus.log.size(), "archived": (await bus.archive.extent()).events}
        # Or a round of archiving would fall into one burst and not the other.
        await Policy().save(bus)
        bursts = [await burst(fleet, redis_pid, rounds * 10**6, rounds) for rounds in (BURST, 10 * BURST)]
        assert fleet.up.children() == children, "A worker was restarted, which would hide its growth."
    return totals | {
        "cores": round(cores, 2),
        "mb": {
            name: [round(mean(each[name] for each in samples[part]), 1) for part in PARTS.values()]
            for name in samples[0]
        },
        "redis_keys_mb": {
            kind: [round(each[kind], 2) for each in holdings] for kind, _ in holdings[-1].most_common(10)
        },
        "tenfold": {name: [round(each[name], 2) for each in bursts] for name in bursts[0]},
    }


def report(figures):
    print("{events:,} events, of which {archived:,} archived, on {cores} cores".format(**figures))
    for title, rows in (("MB", figures["mb"]), ("MB in Redis's keys", figures["redis_keys_mb"])):
        print(f"\n{title:<24}" + "".join(f"{name:>9}" for name in (*PARTS, "growth")))
        for name, (early, middle, late) in rows.items():
            print(f"{name:<24}{early:>9}{middle:>9}{late:>9}{late - middle:>+9.2f}")
    print(f"\n{'rounds at once':<24}{BURST:>9}{10 * BURST:>9}")
    for name, (small, large) in figures["tenfold"].items():
        verdict = "meets" if large <= 10 * small else "MISSES"
        print(f"{name:<24}{small:>9}{large:>9}{large / small:>8.1f}x  {verdict} 10x")
    print(json.dumps(figures))


if __name__ == "__main__":
    report(uvloop.run(measure(60 * (float(sys.argv[1]) if sys.argv[1:] else MINUTES))))
