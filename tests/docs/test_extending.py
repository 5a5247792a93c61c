"""Follows docs/extending.md to the letter, in a copy of the source."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.docs.pages import ROOT, blocks
from tests.standins.model import Model
from tests.support.agents import call, obedient, staffed_charter
from tests.support.processes import Sandbox
from tests.support.waiting import until

PAGE = "docs/extending.md"
EXAMPLES = dict(
    zip(
        ("a tool", "a worker", "a chat platform"),
        zip(blocks(PAGE, "python"), blocks(PAGE, "diff"), strict=True),
        strict=True,
    )
)


def hunks(diff):
    for hunk in f"\n{diff}".split("\n--- ")[1:]:
        file, *lines = hunk.splitlines()
        yield file, lines


def extend(source):
    for package in ("schemas", "bus", "services"):
        shutil.copytree(ROOT / package, source / package)
    for module, diff in EXAMPLES.values():
        (source / module.splitlines()[0].removeprefix("# ")).write_text(module)
        for file, lines in hunks(diff):
            old, new = ("".join(f"{line[1:]}\n" for line in lines if line[0] != sign) for sign in "+-")
            text = (source / file).read_text()
            assert text.count(old) == 1, f"{PAGE} expects this once in {file}:\n{old}"
            (source / file).write_text(text.replace(old, new))


@asynccontextmanager
async def tiny_server(said, posted):
    async def handle(request):
        if request.method == "POST":
            posted.append(await request.json())
            return web.Response()
        await (stream := web.StreamResponse()).prepare(request)
        await stream.write(json.dumps(said).encode() + b"\n")
        return await asyncio.Future()

    async with RawTestServer(handle) as server:
        yield str(server.make_url(""))


async def test_the_tool_the_worker_and_the_platform_work(tmp_path, redis_url):
    extend(tmp_path)
    said, posted = {"id": "1", "user": "sam.k", "text": call("time_zone", person="olga"), "ms": 1}, []
    async with Model(obedient) as model, tiny_server(said, posted) as url:
        platforms = {"tiny": {"url": url, "profile": "support"}}
        charter = yaml.safe_load(
            staffed_charter(model, {"support": {"tools": ["people"]}}, platforms=platforms)
        )
        charter["people"] |= {"sam": {"tiny": "sam.k"}, "olga": {"timezone": "Asia/Tokyo"}}
        with Sandbox(charter, PYTHONPATH=tmp_path, FLEETBUS_REDIS_URL=redis_url) as box:
            await asyncio.to_thread(box.up)

            (reply,) = await until(lambda: posted, seconds=60)
            assert (reply["to"], reply["text"]) == ("sam.k", "Result: Asia/Tokyo")

            box.http("POST", "/api/handoffs", {"to": "tech", "title": "The export crashes"})
            box.http("POST", "/api/handoffs/H-1/approve", {})
            box.http("POST", "/api/handoffs/H-1/complete", {"note": "Fixed."})
            entry = box.home / "ledger" / "H-1.txt"
            assert await until(lambda: entry.exists() and entry.read_text()) == "Fixed."


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_page_counts_its_own_lines(name):
    module, diff = EXAMPLES[name]
    size = sum(bool(line) for line in module.splitlines()[1:])
    added = sum(line.startswith("+") and line != "+" for line in diff.splitlines())

    assert f"| {name} | {size} lines | {added} line |" in (ROOT / PAGE).read_text()
