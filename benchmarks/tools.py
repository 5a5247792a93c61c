"""What a tool call adds, the status of a big project, and a search of much knowledge. The last line is JSON.

python -m benchmarks.tools    (the first run also encodes 10,000 pages, and keeps them in the user's cache)
"""

import asyncio
import json
import random
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

import uvloop
from platformdirs import user_cache_path

from schemas.settings import Settings
from services.cli.running.host import WORKERS
from services.tools.kits.knowledge.folder import Folder
from services.tools.kits.knowledge.index import Index
from services.tools.kits.knowledge.vectors import Vectors
from services.tools.masking import Mask
from tests.standins.model import Model
from tests.standins.youtrack import YouTrack
from tests.support.agents import call, obedient, staffed_charter
from tests.support.fleet import Fleet
from tests.support.redis_server import RedisServer

TICKETS, PAGES, CALLS, SEARCHES = 5000, 10_000, 100, 200
TARGETS = {
    "call_adds_ms": 10,
    "read_adds_ms": 10,
    "change_adds_ms": 10,
    "status_s": 1,
    "search_p50_ms": 50,
    "search_p99_ms": 50,
}
COMMON = "the of to and a in is for on with our how we do"
TOPICS = "invoice holiday server deploy customer refund laptop travel contract backup password release"


class TimedYouTrack(YouTrack):
    seconds = 0

    async def _handle(self, http):
        started = time.perf_counter()
        try:
            return await super()._handle(http)
        finally:
            self.seconds += time.perf_counter() - started


async def milliseconds_beyond(youtrack, fleet, tool, **arguments):
    """From the request's commit to the result's, less the time that the stand-in took."""
    before = youtrack.seconds
    sent = await fleet.operator.say(call(tool, **arguments), to="support")
    times = {}
    while "tool.result_accepted" not in times:
        await asyncio.sleep(0.05)
        times = {event.data.type: event.time for event in await fleet.bus.log.trail(sent["trail"])}
    await fleet.idle()
    return times["tool.finished"] - times["tool.requested"] - (youtrack.seconds - before) * 1000


async def calls(folder, redis_url):
    async with Model(obedient, records=False) as model, TimedYouTrack() as youtrack:
        for number in range(20):
            youtrack.user(f"user{number}", f"User {number}")
        youtrack.project("WEB", "Website")
        for number in range(TICKETS):
            youtrack.issue("WEB", f"Ticket {number}", idle_days=number % 30, Assignee=f"user{number % 20}")
        async with Fleet(folder, redis_url, {"YOUTRACK_TOKEN": youtrack.token}) as fleet:
            tools = {"youtrack": {"url": youtrack.url, "projects": ["WEB"]}}
            await fleet.apply(staffed_charter(model, {"support": {"tools": ["youtrack"]}}, tools=tools))
            await fleet.start(*WORKERS)

            async def typical(times, tool, **arguments):
                return median(
                    [await milliseconds_beyond(youtrack, fleet, tool, **arguments) for _ in range(times)]
                )

            return {
                # One look-up in Redis is all of this tool's own time.
                "call_adds_ms": await typical(CALLS, "get_handoff", handoff_id="H-1"),
                # These two also count the tool's own HTTP client, for two requests each.
                "read_adds_ms": await typical(CALLS, "youtrack_read", ticket_id="WEB-1"),
                "change_adds_ms": await typical(CALLS, "youtrack_comment", ticket_id="WEB-2", text="Noted"),
                "status_s": await typical(5, "youtrack_status") / 1000,
            }


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def knowledge(root):
    """Pages of 60 words, drawn by Zipf's law from a vocabulary of about 5,000."""
    chance, vocabulary = random.Random(1), [*COMMON.split(), *TOPICS.split(), *map(str, range(5000))]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]

    def words(count):
        return " ".join(chance.choices(vocabulary, weights, k=count))

    root.mkdir()
    for number in range(PAGES):
        (root / f"{number}.md").write_text(f"# {words(3)}\n{words(57)}")
    index = Index(Vectors(Settings(home=user_cache_path("fleetbus") / "benchmarks")))
    folder = Folder(root, index, Mask(()))

    def encode():
        while index.pending:
            index.encode(500)

    figures = {"read_pages_s": timed(folder.refresh), "encode_pages_s": timed(encode)}
    searches = quantiles([timed(index.search, words(8), (), 6) * 1000 for _ in range(SEARCHES)], n=100)
    (root / "7.md").write_text(words(60))
    folder.refresh()
    return figures | {
        "search_p50_ms": searches[49],
        "search_p99_ms": searches[98],
        "scan_ms": folder.scan_s * 1000,
        "passages_redone_by_an_edit": index.pending,
    }


def measure():
    folder = Path(tempfile.mkdtemp())
    try:
        with RedisServer() as redis:
            return uvloop.run(calls(folder, redis.url)) | knowledge(folder / "knowledge")
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    figures = {name: round(value, 2) for name, value in measure().items()}
    for name, value in figures.items():
        target = TARGETS.get(name)
        verdict = f"  {'meets' if value < target else 'MISSES'} the target of {target}" if target else ""
        print(f"{name:<28}{value:>8}{verdict}")
    print(json.dumps(figures))
