"""Each MCP tool, HTTP route and page, with 5 departments and with 200. The last line is JSON.

python -m benchmarks.interfaces [WORD]    (only the calls with WORD in their names; on Linux)

The operator makes each call, since an admin is shown the most. The two fleets take turns, for 30 rounds or
as many as fit in the call's share of the time, so p99 is near the slowest. Then up to 16 calls are sent at
once. What a call needs is set up before its clock starts. `commands` times messages, and `dashboard` times
`/api/changes`.
"""

import asyncio
import json
import sys
import time
from itertools import count

import uvloop

from benchmarks.commands import SIZES, fleet_of
from benchmarks.fleet import megabytes
from benchmarks.rig import spread
from benchmarks.table import Row, show
from schemas.envelope import Event
from schemas.events.operations import WorkFailed
from services.desk import pairing, sign_in
from services.views.guests import PENDING
from tests.support.agents import call, obedient
from tests.support.fleet import FOR_TECH

ROUNDS, FEWEST, SHARE_S, AT_ONCE, HANDOFFS, TARGET_MS = 30, 3, 0.6, 16, 60, 50
JOB = {"schedule": "every 1h", "prompt": "Look.", "profile": "support"}
TASK = {"title": "The export crashes", "context": "Click Export."}
MCP_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
READS = (
    *("/healthz", "/metrics", "/api/conversations/warm1", "/api/live/warm1", "/api/handoffs"),
    *("/api/handoffs/H-1", "/api/trails/H-1", "/api/organisation", "/api/adoption", "/api/adoption.csv"),
    *("/api/approvals", "/api/jobs", "/api/profiles", "/api/status", "/api/dead-letters"),
    *("/", "/inbox", "/board", "/handoffs/H-1", "/trails", "/trails/H-1", "/adoption", "/routing"),
    *("/agents", "/agents/support", "/chat", "/operations"),
)

_numbers = count()


def get(path):
    async def prepare(_):
        return {"method": "GET", "url": path}

    return prepare


def post(path, needs=None, **body):
    """What `needs` makes goes in place of `{}`."""

    async def prepare(fleet):
        made = needs and await needs(fleet)
        filled = {name: made if value == "{}" else value for name, value in body.items()}
        return {"method": "POST", "url": path.format(made), "json": filled}

    return prepare


def tool(name, needs=None, **arguments):
    async def prepare(fleet):
        given = arguments | ({"handoff_id": await needs(fleet)} if needs else {})
        body = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": name, "arguments": given},
        }
        return {"method": "POST", "url": "/mcp", "json": body, "headers": MCP_HEADERS}

    return prepare


def handoff(*verbs):
    async def make(fleet):
        name = (await fleet.post("/api/handoffs", **TASK, **{"from": "support", "to": "tech"}))["id"]
        for verb in verbs:
            await fleet.post(f"/api/handoffs/{name}/{verb}")
        return name

    return make


async def job(fleet):
    return (await fleet.post("/api/jobs", **JOB))["id"]


async def first(fleet, kind, after):
    async for stored in fleet.bus.log.follow(after):
        if stored.type == kind:
            break
    return fleet.bus.log.decode(stored).data


async def asked_to_remember(fleet, kind, **more):
    text = call("remember", text=f"Fact {next(_numbers)}", **more)
    return await first(fleet, kind, (await fleet.post("/api/messages", text=text, to="support"))["event"])


async def approval(fleet):
    return (await asked_to_remember(fleet, "approval.opened", for_everyone=True)).approval


async def memory(fleet):
    return (await asked_to_remember(fleet, "memory.kept")).memory


async def code(fleet):
    user = f"U{next(_numbers)}"
    await pairing.offer(fleet.bus, "slack", user, "A guest", f"{user}@slack~dm", once=user)
    return (await fleet.bus.get(PENDING, f"{user}@slack")).code


async def letter(fleet):
    (stored,) = await fleet.bus.log.latest(1)
    failed = WorkFailed(
        queue="unused", key="k", event=stored.id, event_type=stored.type, reason="A test", attempts=1
    )
    await fleet.bus.publish(Event(failed, "T-letters", "worker:unused"), once=stored.id)
    return f"{stored.id}@unused"


async def link(fleet):
    return (await sign_in.link(fleet.bus, "marta", "")).partition("#")[2]


async def new_name(_):
    return f"profile{next(_numbers)}"


CALLS = {
    **{f"GET {path}": get(path) for path in READS},
    "MCP read_charter": tool("read_charter"),
    "MCP who_owns": tool("who_owns", text=FOR_TECH),
    "MCP get_handoff": tool("get_handoff", handoff_id="H-1"),
    "MCP list_handoffs": tool("list_handoffs"),
    "MCP read_trail": tool("read_trail", id="H-1"),
    "MCP wait_for_work": tool("wait_for_work", department="tech"),
    "MCP handoff_task": tool("handoff_task", to_department="tech", **TASK),
    "MCP claim_handoff": tool("claim_handoff", handoff("approve")),
    "MCP comment_handoff": tool("comment_handoff", handoff(), comment="Any news?"),
    "MCP complete_handoff": tool("complete_handoff", handoff("approve"), resolution="Fixed."),
    "MCP close_handoff": tool("close_handoff", handoff("approve", "complete")),
    "POST /api/handoffs": post("/api/handoffs", to="tech", **TASK),
    "POST /api/handoffs/ID/approve": post("/api/handoffs/{}/approve", handoff()),
    "POST /api/jobs": post("/api/jobs", **JOB),
    "POST /api/jobs/ID/remove": post("/api/jobs/{}/remove", job),
    "POST /api/approvals/ID/deny": post("/api/approvals/{}/deny", approval),
    "POST /api/memories/ID/forget": post("/api/memories/{}/forget", memory),
    "POST /api/pairings/CODE/approve": post("/api/pairings/{}/approve", code),
    "POST /api/dead-letters/ID/drop": post("/api/dead-letters/{}/drop", letter),
    "POST /sign-in": post("/sign-in", link, secret="{}"),
    "POST /sign-out": post("/sign-out"),
    # Last, since each makes the fleet take in a new charter.
    "POST /api/profiles": post("/api/profiles", new_name, profile="{}"),
}


async def milliseconds(fleet, request):
    """Until the whole reply has come, or a stream's first line."""
    started = time.perf_counter()
    async with fleet.http.request(**request) as reply:
        body = await (reply.content.readline() if reply.content_type == "text/event-stream" else reply.read())
    took = (time.perf_counter() - started) * 1000
    assert reply.status in (200, 201), body
    assert request["url"] != "/mcp" or not json.loads(body)["result"].get("isError"), body
    return took


async def a_second(fleet, prepare, calls):
    requests = [await prepare(fleet) for _ in range(calls)]
    started = time.perf_counter()
    await asyncio.gather(*(milliseconds(fleet, request) for request in requests))
    return round(calls / (time.perf_counter() - started), 1)


async def timed(fleets, prepare):
    async def one_round():
        return [await milliseconds(fleet, await prepare(fleet)) for fleet in fleets]

    await one_round()
    rounds, until = [], time.perf_counter() + SHARE_S
    while len(rounds) < FEWEST or (len(rounds) < ROUNDS and time.perf_counter() < until):
        rounds.append(await one_round())
    return [
        spread(times) | {"a_second": await a_second(fleet, prepare, min(len(times), AT_ONCE))}
        for fleet, times in zip(fleets, zip(*rounds, strict=True), strict=True)
    ]


async def furnish(fleet):
    """So that no list is empty."""
    fleet.model.script = obedient
    for number in range(HANDOFFS):
        await handoff(*("approve", "complete", "close")[: number % 4])(fleet)
    for make in (job, approval, memory, code, letter):
        await make(fleet)


async def measure(word):
    """Each figure is a pair: the small fleet's, then the large one's."""
    async with fleet_of(SIZES[0]) as small, fleet_of(SIZES[1]) as large:
        fleets = small, large
        await asyncio.gather(*map(furnish, fleets))
        calls = {name: await timed(fleets, prepare) for name, prepare in CALLS.items() if word in name}
        web_mb = [round(megabytes(fleet.up.children()["edge"], "Pss")) for fleet in fleets]
        return {"calls": calls, "web_pss_mb": web_mb}


def rows(figures):
    few, many = f"with {SIZES[0]}", f"{SIZES[1]} departments"
    for name, (small, large) in figures["calls"].items():
        yield Row(f"{name}, {many}, p50", large["p50"], "ms", few, small["p50"], under=TARGET_MS)
        yield Row("  p99", large["p99"], "ms", few, small["p99"])
        yield Row("  sent at once", large["a_second"], "/s", few, small["a_second"])
    small, large = figures["web_pss_mb"]
    yield Row(f"the web worker's process (PSS), {many}", large, "MB", few, small)


if __name__ == "__main__":
    figures = uvloop.run(measure(" ".join(sys.argv[1:])))
    show({"interfaces": rows(figures)})
    print(json.dumps(figures))
