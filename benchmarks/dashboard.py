"""The dashboard with a short and a long history, and its live streams. The last line is JSON.

python -m benchmarks.dashboard [HANDOFFS]    (100,000 by default, with ten events each; on Linux)
"""

import asyncio
import gc
import json
import random
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from statistics import median

import aiohttp
import uvloop

from benchmarks.fleet import megabytes
from bus.core import Bus
from bus.views import State, Tally
from schemas.envelope import Event
from schemas.events import handoffs
from schemas.events.messages import Candidate, MessageReceived, MessageRouted, NoticePosted
from schemas.wiring import WIRING, nobody
from services.views import VIEWS
from services.views.handoffs import COUNTS
from tests.support.processes import Sandbox
from tests.support.redis_server import RedisServer

SMALL, ROUNDS, BATCH, OPEN_PAGES, PEOPLE, DAYS = 1000, 15, 50, 200, 200, 56
DEPARTMENTS = ("support", "tech", "sales", "finance", "office", "projects")
WORDS = "export invoice crash refund laptop holiday quote renewal outage payroll roadmap login".split()  # noqa: SIM905
CHARTER = {
    "people": {f"p{number}": {"admin": number < 2} for number in range(PEOPLE)},
    "departments": {name: {"owns": [name], "members": [f"p{at + 2}"]} for at, name in enumerate(DEPARTMENTS)},
}
PATHS = (
    *("/", "/inbox", "/board", "/board?q=export+crash", "/handoffs/H-500", "/trails", "/trails/H-500"),
    *("/adoption", "/adoption?by=week&admins=false", "/routing", "/agents", "/agents/tech", "/chat"),
    *("/operations", "/api/handoffs", "/api/handoffs?status=open&department=tech", "/api/adoption"),
    *("/api/approvals", "/api/jobs", "/api/dead-letters"),
)


def story(number, message, at, dice):
    """The nine events that follow a message. One handoff in five stays open, and half are routed."""
    name, to, person = f"H-{number}", dice.choice(DEPARTMENTS), message.actor
    where, title, routed = message.data.conversation, message.data.text, bool(number % 2)
    about = {"handoff": name, "to": to}
    opening = {"title": title, "context_in": (message.id,), "chain": (to,), "charter": "0", "routed": routed}
    guess = {"how": "sure", "candidates": (Candidate(department=to, score=0.6),), "messages": (message.id,)}
    notice = NoticePosted(conversation=where, text=f"{name} has moved on.", handoff=name)
    approved = handoffs.HandoffApproved(**about, status="ready", at=at + 60_000)
    completed = handoffs.HandoffCompleted(**about, status="done", at=at + 3_600_000, note="Done.")
    bodies = [
        MessageRouted(conversation=where, department=to, title=title, requester=person, charter="0", **guess)
        if routed
        else handoffs.HandoffRequested(to=to, title=title),
        handoffs.HandoffOpened(**about, **opening, status="blocked", at=at, conversation=where),
        *(notice, notice, handoffs.ChangeRequested(handoff=name, verb="approve")),
        *(notice if number % 10 == 0 else approved, notice, notice, completed if number % 5 else notice),
    ]
    return [message.then(body, person, audience=(f"handoff:{name}",)) for body in bodies]


async def fill(url, count):
    """Through the real commit and folds, but with no queue, since no worker need repeat this history."""
    dice, state = random.Random(1), State(complete=True)
    async with Bus.at(
        url, replace(WIRING, recipients=dict.fromkeys(WIRING.recipients, nobody)), VIEWS
    ) as bus:
        now = await bus.now()
        for first in range(1, count + 1, BATCH):
            numbers = range(first, first + BATCH)
            messages = [_message(number, dice) for number in numbers]
            ids = await bus.commit([bus.step().once(each.trail, [each], state) for each in messages])
            stories = [
                story(
                    number,
                    replace(each, id=its_id),
                    now - DAYS * 86_400_000 * (count - number) // count,
                    dice,
                )
                for number, each, its_id in zip(numbers, messages, ids, strict=True)
            ]
            await bus.commit(
                [bus.step().once(f"story:{first}", [e for each in stories for e in each], state)]
            )
            if first % 5000 == 1:
                kept = state.records.items()
                state.records = {at: it for at, it in kept if isinstance(at[0], Tally) or at[0] == COUNTS}
        return await bus.log.size()


def _message(number, dice):
    person, text = f"p{dice.randrange(PEOPLE)}", " ".join(dice.sample(WORDS, 5))
    return Event(MessageReceived(conversation=f"{person}~{number}", text=text), f"T-{number}", person, person)


@asynccontextmanager
async def serving(count):
    with RedisServer(appendfsync="no") as redis, Sandbox(CHARTER, FLEETBUS_REDIS_URL=redis.url) as box:
        box.events = await fill(redis.url, count)
        box.web = box.worker("web")
        box.worker("handoff")
        headers, pool = {"Authorization": f"Bearer {box.token}"}, aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(box.url, headers=headers, connector=pool) as box.client:
            yield box


async def milliseconds(box, path):
    started = time.perf_counter()
    async with box.client.get(path) as reply:
        text = await reply.text()
    assert reply.status == 200, text
    return (time.perf_counter() - started) * 1000


async def page_times(small, large):
    """The two take turns, so that a busy moment slows both."""
    times = {}
    for path in PATHS:
        rounds = [[await milliseconds(box, path) for box in (small, large)] for _ in range(ROUNDS + 1)][1:]
        times[path] = [round(median(each), 1) for each in zip(*rounds, strict=True)]
    return times


async def until_told(stream):
    async for line in stream.content:
        if line.startswith(b"data:"):
            return
    raise TimeoutError("The stream ended with no word of the event.")


async def arrival(box, streams):
    """From before a request is sent until every stream has told of it, and one inbox has been read again."""
    await asyncio.sleep(0.2)
    started = time.perf_counter()
    opening = asyncio.create_task(box.client.post("/api/handoffs", json={"to": "tech", "title": "New"}))
    await asyncio.gather(*map(until_told, streams))
    await milliseconds(box, "/inbox")
    took = (time.perf_counter() - started) * 1000
    (await opening).release()
    return took


def readers(box):
    with box.redis() as redis:
        return sum(each["cmd"] == "xread" and "b" in each["flags"] for each in redis.client_list())


async def live_figures(box):
    async with AsyncExitStack() as stack:

        async def opened(path):
            return await stack.enter_async_context(box.client.get(path))

        streams = [await opened("/api/changes?on=handoff.opened")]
        alone = median([await arrival(box, streams) for _ in range(ROUNDS)])
        streams += [await opened("/api/changes?on=handoff.opened") for _ in range(OPEN_PAGES - 1)]
        crowded = median([await arrival(box, streams) for _ in range(ROUNDS)])
        figures = {"event_ms": alone, "event_ms_200_pages": crowded, "readers_200_pages": readers(box)}
        # From here on nothing reads the streams.
        sizes = []
        for _ in range(2):
            for _ in range(500):
                (await box.client.post("/api/handoffs", json={"to": "tech", "title": "More"})).release()
            sizes.append(megabytes(box.web.pid, "Rss"))
        return figures | {"unread_growth_mb": sizes[1] - sizes[0]}


async def main(count):
    async with serving(SMALL) as small, serving(count) as large:
        times = await page_times(small, large)
        report(times, small, large)
        live = {name: round(value, 1) for name, value in (await live_figures(large)).items()}
    for name, value in live.items():
        print(f"{name:<44}{value:>10}")
    print(json.dumps({"pages_ms": times, **live}))


def report(times, small, large):
    print(f"{'median ms, by events stored':<44}{small.events:>10,}{large.events:>11,}")
    for path, (short, long) in times.items():
        verdict = "meets" if long < 50 and long <= 1.5 * short else "MISSES"
        print(f"{path:<44}{short:>10}{long:>11}  {long / short:.2f}x  {verdict} 50 ms and 1.5x")


if __name__ == "__main__":
    # A collection in this process would slow the filling, and show in the times.
    gc.disable()
    uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
