"""Turns, handoffs, groups, delegation and schedules, through real processes. The last line is JSON.

python -m benchmarks.agents [PART…]    (on Linux: memory and CPU are read from /proc)
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path

import uvloop

from benchmarks.fleet import megabytes
from benchmarks.rig import after, rig, spread
from schemas.envelope import Event
from schemas.events.jobs import JobRequested, Plan
from services.desk import jobs
from services.desk.caller import Caller
from services.desk.requests import NewJob
from tests.standins.model import Calls
from tests.support.waiting import until

FOUR = {"support": {}, "tech": {}, "finance": {}, "office": {}}
IDLE_S = 0.01


async def one_at_a_time(work, count):
    found = []
    for number in range(count):
        await asyncio.sleep(IDLE_S)
        found.append(await work(number))
    return spread(found)


async def turns_a_second(fleet, name, conversations, turns_each, to="support"):
    async def talk(number):
        for _ in range(turns_each):
            await fleet.turn(f"{name}{number}", to=to)

    started = time.perf_counter()
    await asyncio.gather(*map(talk, range(conversations)))
    return round(conversations * turns_each / (time.perf_counter() - started), 1)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def turns():
    async with rig({"support": {}}) as fleet:
        yield "reply_ms", await one_at_a_time(lambda number: fleet.turn(f"new{number}"), 200)
        before = {name: cpu_seconds(pid) for name, pid in fleet.up.children().items()}
        yield "turns_a_second", await turns_a_second(fleet, "busy", 100, 15)
        used = {name: cpu_seconds(pid) - before[name] for name, pid in fleet.up.children().items()}
        yield "cpu_ms_a_turn", {name: round(seconds / 1.5, 2) for name, seconds in used.items()}
        memory = []
        for _ in range(2):
            start = (await fleet.bus.redis.info("memory"))["used_memory"]
            latencies = [await fleet.turn("long") for _ in range(125)]
            memory.append(round(((await fleet.bus.redis.info("memory"))["used_memory"] - start) / 125))
        yield "reply_ms_at_500_messages", spread(latencies[-20:])
        yield "redis_bytes_a_turn_first_and_second_half", memory
        fleet.model.script = after(1, lambda _: "Done.")
        yield (
            "seconds_for_100_at_once_1s_model",
            round(100 / await turns_a_second(fleet, "hundred", 100, 1), 2),
        )
        # Slow enough that all are in flight together.
        fleet.model.script = after(6, lambda _: "Done.")
        await turns_a_second(fleet, "thousand", 1000, 1)
        yield "agent_mb_after_1000_at_once", round(megabytes(fleet.up.children()["agent"], "Rss"))
        yield "reply_ms_among_1300_conversations", await _instant(fleet)


async def _instant(fleet):
    fleet.model.script = lambda _: "Done."
    return await one_at_a_time(lambda number: fleet.turn(f"later{number}"), 100)


async def handoffs():
    async with rig(FOUR) as fleet:
        asked = asyncio.Queue()

        def script(_):
            asked.put_nowait(time.perf_counter())
            return Calls(("complete_handoff", {"resolution": "Done."}))

        async def approved(_):
            handoff = await fleet.post("/api/handoffs", to="tech", title="The export crashes")
            await asyncio.sleep(2 * IDLE_S)
            started = time.perf_counter()
            await fleet.post(f"/api/handoffs/{handoff['id']}/approve")
            milliseconds = (await asked.get() - started) * 1000
            await asyncio.sleep(IDLE_S)
            return milliseconds

        fleet.model.script = script
        yield "approval_to_model_request_ms", await one_at_a_time(approved, 100)


async def together():
    async with rig(FOUR) as fleet:

        async def group(number):
            total = await fleet.turn(f"g{number}", to="support,tech", until="discussion.ended")
            return (total - 6000) / 6

        def delegating(request):
            return (
                "@tech @finance @office, any news?"
                if request.model == "support" and len(request.messages) == 1
                else "None."
            )

        async def delegation(number):
            return await fleet.turn(f"d{number}", until="turn.ended") - 3000

        fleet.model.script = after(1, lambda _: "One more thing.")
        yield "added_ms_a_group_response", await one_at_a_time(group, 2)
        fleet.model.script = after(1, delegating)
        yield "added_ms_for_three_delegations", await one_at_a_time(delegation, 4)


async def replicas():
    async with rig(FOUR | {"support": {"concurrency": 10}}) as fleet:
        fleet.model.script = after(1, lambda _: "Done.")
        rates = {}
        for count in (1, 2, 4):
            while await fleet.bus.replicas("agent:support") < count:
                before = await fleet.bus.replicas("agent:support")
                await asyncio.to_thread(fleet.box.worker, "agent", "--department", "support")
                await until(lambda before=before: _more_than(fleet, before), 60)
            await turns_a_second(fleet, f"warm{count}-", 20 * count, 1)
            rates[count] = await turns_a_second(fleet, f"r{count}-", 20 * count, 3)
        yield "turns_a_second_by_replicas", rates
        quiet = await one_at_a_time(lambda number: fleet.turn(f"q{number}", to="tech"), 4)
        flood = asyncio.create_task(turns_a_second(fleet, "flood", 280, 1))
        loud = await one_at_a_time(lambda number: fleet.turn(f"l{number}", to="tech"), 4)
        await flood
        yield "other_department_p50_ms_quiet_and_in_a_flood", [quiet["p50"], loud["p50"]]


async def _more_than(fleet, count):
    return await fleet.bus.replicas("agent:support") > count


async def schedules():
    async with rig({"support": {}}) as fleet:
        plan = Plan(
            agent="support", prompt="Look.", schedule="every 30d", timezone="UTC", conversation="operator~x"
        )
        for batch in range(200):
            events = [
                Event(JobRequested(owner="operator", plan=plan), f"T-{batch}-{n}", "operator")
                for n in range(500)
            ]
            await fleet.bus.publish(*events, once=f"jobs{batch}")

        async def is_idle():
            return not any((await fleet.bus.backlog()).values())

        await until(is_idle, 600)
        core, caller = fleet.up.children()["core"], await Caller.of(fleet.bus, "operator")
        before = cpu_seconds(core)
        await asyncio.sleep(5)
        yield "idle_core_cpu_percent_with_100000_jobs", round((cpu_seconds(core) - before) * 20, 1)

        async def lateness(_):
            last = (await fleet.bus.log.latest(1))[0].id
            await jobs.add(caller, NewJob(schedule="in 0.3s", prompt="Look.", profile="support"))
            async for stored in fleet.bus.log.follow(last):
                if stored.type == "job.run_started":
                    event = fleet.bus.log.decode(stored)
                    return event.time - event.data.at + event.data.late_ms
            raise AssertionError

        yield "due_to_run_started_ms", await one_at_a_time(lateness, 20)


async def main(names):
    figures = {}
    for part in (turns, handoffs, together, replicas, schedules):
        if not names or part.__name__ in names:
            async for name, value in part():
                print(f"{name:<48}{value}", flush=True)
                figures[name] = value
    print(json.dumps(figures))


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1:]))
