"""The one exception to append-only: events are replaced, under the same ids, wherever they are kept.

Each function is atomic for each place that it changes, and may be run again.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from redis.exceptions import ResponseError

from bus.archive import files
from bus.archive.catalog import Catalog, numbers_of, stem
from bus.backup import unfinished
from bus.codec import Entry, Stored
from bus.connection import lua
from bus.core import Bus
from bus.log import PAGE
from bus.queue import GROUP
from schemas.envelope import START

Change = Callable[[Stored], Stored]
"""It sees the log's events in order, and then the copies of them. A timer's event has no id yet."""

_COPY_LIFE_S = 3600
_ALL = 1_000_000


async def rewrite_archive(bus: Bus, catalog: Catalog, change: Change) -> int:
    changed = 0
    for file in catalog.files():
        new: dict[str, Stored] = {}
        for block in files.blocks(file):
            new |= _changes(list(map(files.stored_in, block.lines)), change)
            await asyncio.sleep(0)
        if new:
            number, edition = numbers_of(file)
            with files.Draft(catalog.folder, stem(number, edition + 1)) as draft:
                for block in files.blocks(file):
                    draft.write(
                        files.line_of(new.get(each.id, each)) for each in map(files.stored_in, block.lines)
                    )
                draft.seal()
            await catalog.catch_up(bus.archive.lister)
        changed += len(new)
    return changed


async def rewrite_log(bus: Bus, change: Change) -> int:
    """An entry cannot be edited, and XDEL leaves its bytes in place, so the whole stream is copied."""
    new: dict[str, Stored] = {}
    through = (await bus.archive.extent()).through
    async for page in bus.log.scan(through):
        new |= _changes(page, change)
    if not new:
        return 0
    async for stale in bus.redis.scan_iter(f"{bus.keys.log}:copy:*", 1000):
        await bus.redis.unlink(stale)
    copy, last, length = f"{bus.keys.log}:copy:{secrets.token_hex(8)}", START, 0
    try:
        async for page in bus.log.scan(through):
            pipeline = bus.redis.pipeline(transaction=False)
            for stored in page:
                pipeline.xadd(copy, {"type": stored.type, "json": new.get(stored.id, stored).json}, stored.id)
            pipeline.expire(copy, _COPY_LIFE_S)
            await pipeline.execute()
            last, length = page[-1].id, length + len(page)
            if len(page) < PAGE:
                break
        await bus.redis.register_script(lua("swap"))([bus.keys.log, copy], [last, length])
    finally:
        await bus.redis.unlink(copy)
    return len(new)


async def rewrite_work(bus: Bus, change: Change) -> int:
    """Queued entries, those that wait behind them, and timers."""
    reword, changed = bus.redis.register_script(lua("reword")), 0
    for command, name, *arguments in (await unfinished(bus))[1]:
        key, place = bus.keys.prefix + name, ""
        if command == "XADD":
            place, old = arguments[0], arguments[2]
        elif command == "RPUSH":
            old = arguments[0]
        elif key == bus.keys.timer_actions and arguments[1]:
            place, old = arguments
        else:
            continue
        if (new := _action(old, change) if command == "HSET" else _entry(old, change)) != old:
            await reword([key], [command, old, new, place])
            changed += 1
    return changed


async def outlast_workers(bus: Bus, seconds: float) -> bool:
    """Waits for the work that is in workers' hands now: they may have read what has since been replaced."""
    deadline, held = time.monotonic() + seconds, list[tuple[str, str]]()
    for queue in await bus.backlog():
        # A queue that no worker has served has no group.
        with suppress(ResponseError):
            pending: Any = await bus.redis.xpending_range(bus.keys.queue(queue), GROUP, "-", "+", _ALL)
            held += [(queue, each["message_id"]) for each in pending]
    for queue, entry in held:
        while await bus.replicas(queue) and await bus.redis.xrange(bus.keys.queue(queue), entry, entry):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.02)
    return True


async def rewrite_append_only_file(bus: Bus) -> bool:
    """Has Redis write its file anew from what it holds now. False if it will not."""

    async def rested() -> Any:
        while True:
            facts = await bus.redis.info("persistence")
            if not (facts.get("aof_rewrite_in_progress") or facts.get("aof_rewrite_scheduled")):
                return facts
            await asyncio.sleep(0.02)

    try:
        if not (await rested()).get("aof_enabled"):
            return False
        await bus.redis.bgrewriteaof()
        return bool((await rested()).get("aof_last_bgrewrite_status") == "ok")
    except ResponseError:
        return False


def _changes(page: list[Stored], change: Change) -> dict[str, Stored]:
    return {stored.id: new for stored in page if (new := change(stored)) != stored}


def _entry(packed: str, change: Change) -> str:
    entry = Entry.unpack(packed)
    return entry._replace(event=change(entry.event)).pack()


def _action(action: str, change: Change) -> str:
    kind, target, payload = action.split("\n", 2)
    payload = _entry(payload, change) if kind == "resume" else change(Stored("", target, payload)).json
    return f"{kind}\n{target}\n{payload}"
