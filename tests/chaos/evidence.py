"""What the clients and the stand-ins have seen, as plain data. Nothing here reads Redis."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from tests.chaos.visits import comments, lines_of

_READERS = 16


@dataclass
class Evidence:
    visits: list = field(default_factory=list)
    told: dict = field(default_factory=dict)
    """All that the fleet has said in each visit's place, by the end."""
    kept: dict = field(default_factory=dict)
    """The person's own messages in each HTTP conversation, as `(text, event)`."""
    histories: dict = field(default_factory=dict)
    tickets: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    dms: list = field(default_factory=list)
    handoffs: list = field(default_factory=list)
    channel: list = field(default_factory=list)
    webhook: list = field(default_factory=list)
    """`(Idempotency-Key, text)` of each post that it took."""
    routine_runs: int = 0
    minutes: float = 0
    unfinished: list = field(default_factory=list)
    odd_replies: list = field(default_factory=list)
    replay: dict = field(default_factory=dict)


async def gather(fleet, visits):
    outside, seen = fleet.outside, Evidence(visits)
    seen.unfinished = await _unfinished(fleet)
    seen.told = {place: list(texts) for place, texts in outside.chat.told.copy().items()}
    conversations = (visit for visit in visits if visit.way == "http")
    await asyncio.gather(*(_read(fleet, conversations, seen) for _ in range(_READERS)))
    seen.histories, seen.comments = outside.histories, comments(outside.youtrack)
    seen.tickets = [issue["summary"] for issue in outside.youtrack.issues.values()]
    seen.dms = [text.split()[-1] for text in seen.told.get((outside.readers_room, None), ())]
    seen.channel = seen.told.get((outside.tech_room, None), [])
    posts = outside.webhooks.accepted["tech"]
    seen.webhook = [(post.headers["Idempotency-Key"], post.json["text"]) for post in posts]
    seen.handoffs = [handoff async for handoff in _handoffs(fleet)]
    inbox = (await _get(fleet, "conversations/@tech"))["messages"]
    seen.routine_runs = sum("ANSWER m0 run" in line["text"] for line in inbox)
    seen.odd_replies = fleet.odd_replies
    seen.replay = await fleet.json("replay", "--verify")
    return seen


async def _get(fleet, path):
    return await fleet.call("operator", "GET", f"/api/{path}")


async def _unfinished(fleet):
    busy = ["The status cannot be read."]
    with suppress(TimeoutError):
        async with asyncio.timeout(fleet.options.patience_s):
            while busy := [
                f"{q['queue']} holds {q['backlog']}" for q in await fleet.queues() if q["backlog"]
            ]:
                await asyncio.sleep(0.1)
    letters, jobs, approvals = [await _get(fleet, path) for path in ("dead-letters", "jobs", "approvals")]
    return [
        *busy,
        *(f"a dead letter in {each['queue']}: {each['reason']}" for each in letters["letters"]),
        *(f"the job {each['id']}, '{each['prompt']}'" for each in jobs["jobs"] if not each["routine"]),
        *(f"the approval {each['id']}" for each in approvals["approvals"]),
    ]


async def _read(fleet, visits, seen):
    for visit in visits:
        lines = await lines_of(fleet, visit)
        seen.told[visit.place] = [line["text"] for line in lines if line["role"] != "person"]
        seen.kept[visit.place] = [(line["text"], line["id"]) for line in lines if line["role"] == "person"]


async def _handoffs(fleet):
    page = {"next": ""}
    while page["next"] is not None:
        page = await _get(fleet, f"handoffs?limit=500&cursor={page['next']}")
        for handoff in page["handoffs"]:
            yield handoff
