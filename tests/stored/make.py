"""Stores a small fleet of today's format, which every later release must open.

Run `python -m tests.stored.make` until a format is released, and never for that format again.
"""

import asyncio
import gzip
import json
import shutil
import tempfile
from pathlib import Path

import redis

from bus import backup
from bus.archive import moving
from schemas.envelope import FORMAT
from services.cli.records import erasure
from services.cli.records.keeper import archive_older
from services.cli.running.host import WORKERS
from services.desk import jobs
from services.desk.requests import NewJob
from tests.standins.model import Model
from tests.support.agents import call, obedient, reply_to, staffed_charter
from tests.support.fleet import FOR_TECH, UNCLEAR, Fleet
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

HERE = Path(__file__).parent


async def live_a_little(fleet):
    """It leaves one message unrouted, a turn before its model call, and another turn behind that one."""
    nina, peter = await fleet.as_people("nina", "peter")
    await nina.ask(FOR_TECH, conversation="bug")
    await peter.do("approve", "H-1")
    await peter.do("complete", "H-1", note="Fixed in 4.2.")
    await nina.open("tech", "The export is slow", context="It takes an hour.", ticket_id="WEB-7")
    await nina.ask(UNCLEAR, conversation="unclear")
    await nina.say(call("remember", text="Nina likes short answers"), to="support", conversation="talk")
    await until(lambda: fleet.events("agent.replied"), seconds=120)
    await jobs.add(
        await fleet.caller("nina"), NewJob(schedule="0 9 1 1 *", prompt="Sum up", profile="support")
    )
    slip = await nina.say("My password is Zx9hunter2", to="support", conversation="slip")
    await reply_to(nina, slip)
    await fleet.idle()
    await archive_older(fleet.bus, 0)
    await erasure.erase(fleet.bus, await erasure.of_message(await fleet.caller(), slip["event"]))
    await peter.do("comment", "H-2", note="Looking at it.")
    await fleet.idle()
    await fleet.stop("agent")
    for text in ("First", "Second"):
        await nina.say(text, to="support", conversation="talk")
    await fleet.event("turn.queued")
    await fleet.stop("router")
    await nina.say("Third", to="support", conversation="talk", id="third")
    return {"token": nina.token, "handoffs": await nina.handoffs(), "trail": await nina.trail("H-1")}


def dump(url):
    """Every key, as plain commands that any version of Redis takes."""
    client = redis.Redis.from_url(url, protocol=2)
    readers = {
        b"string": lambda key: [[b"SET", key, client.get(key)]],
        b"hash": lambda key: [[b"HSET", key, *pair] for pair in client.hgetall(key).items()],
        b"set": lambda key: [[b"SADD", key, *client.smembers(key)]],
        b"list": lambda key: [[b"RPUSH", key, *client.lrange(key, 0, -1)]],
        b"zset": lambda key: [
            [b"ZADD", key, b"%d" % score, name] for name, score in client.zrange(key, 0, -1, withscores=True)
        ],
        b"stream": lambda key: [
            [b"XADD", key, entry, *(word for pair in fields.items() for word in pair)]
            for entry, fields in client.xrange(key)
        ],
    }
    with client:
        keys = sorted(key for key in client.scan_iter() if b":replicas:" not in key)
        return [
            [word.decode("latin-1") for word in each]
            for key in keys
            for each in readers[client.type(key)](key)
        ]


def load(folder, client, home):
    for command, *words in json.loads(gzip.decompress((folder / "redis.json.gz").read_bytes())):
        client.execute_command(command, *(word.encode("latin-1") for word in words))
    shutil.copytree(folder / "archive", home / "archive")


async def make(target, folder, url):
    moving.SMALL_TABLE = 0
    async with Model(obedient) as model, Fleet(folder, url) as fleet:
        await fleet.apply(staffed_charter(model, {"support": {}}))
        await fleet.start(*WORKERS)
        seen = await live_a_little(fleet)
        await fleet.stop(*WORKERS)
        await backup.back_up(fleet.bus, target / "backup")
    shutil.copytree(fleet.site.home.archive, target / "archive", ignore=shutil.ignore_patterns("lock"))
    (target / "redis.json.gz").write_bytes(gzip.compress(json.dumps(dump(url)).encode(), mtime=0))
    (target / "seen.json").write_text(json.dumps(seen, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    with RedisServer() as server, tempfile.TemporaryDirectory() as name:
        asyncio.run(make(draft := Path(name, "stored"), Path(name), server.url))
        shutil.rmtree(stored := HERE / f"format-{FORMAT}", ignore_errors=True)
        shutil.copytree(draft, stored)
    print(f"Stored {stored}")
