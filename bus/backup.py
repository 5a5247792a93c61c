"""A backup is the log up to one moment, and the work that was unfinished then. Views are made again."""

import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic_core import from_json, to_json

from bus import replay
from bus.archive import files
from bus.archive.catalog import Catalog
from bus.codec import NewerFormat, Stored
from bus.connection import lua
from bus.core import Bus
from bus.log import PAGE
from schemas.envelope import FORMAT, START, position
from schemas.errors import FleetError

MANIFEST = "manifest.json"

Command = list[Any]
"""A Redis command, whose key lacks the fleet's prefix: a backup can be restored under another name."""

_FileName = Annotated[str, Field(pattern=r"^\w[\w.]*$")]
_RESTORED = "restored"
_EVENT_ID = re.compile(r"[0-9]+-[0-9]+")
# A key this close to its end may be a lease, which the restored fleet would have to wait out.
_LEASE_MS = 10_000
# One that has been used or ended since must not work again.
_SIGN_INS = ("once:link:", "once:session:")
# What the log gives back, what `unfinished.lua` takes, and what belongs to one server's run.
_OWN_KEYS = re.compile(
    r"(view|queue|held|waiting|replicas|once|archive|timers|log)(:.*)?|format|backlog|barrier", re.DOTALL
)


class Manifest(BaseModel, frozen=True):
    format: int
    events: int
    last: str
    """The id of its last event."""
    archive: list[_FileName]
    log: _FileName
    work: _FileName
    spilled: list[str]
    """The tables that had records in the archive."""
    damaged: list[str] = []
    """The ids of the events that were already unreadable in the log. They are kept as they are."""


class Restored(BaseModel, frozen=True):
    last: str
    """The id of the backup's last event."""
    at: int


async def last_restore(bus: Bus) -> Restored | None:
    stored = await bus.redis.get(bus.keys.once(_RESTORED))
    return Restored.model_validate_json(stored) if stored else None


async def back_up(bus: Bus, target: Path) -> Manifest:
    """The folder appears only once all of it is on disk and has been read back."""
    async with bus.archive.held() as catalog:
        if target.exists() and not (target.is_dir() and not any(target.iterdir())):
            raise FleetError(f"{target} already exists. Name a new folder.", "conflict")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(files.DRAFT, f"{target.name}.", target.parent) as name:
            manifest = await _write(bus, catalog, draft := Path(name))
            (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
            for each in (draft / MANIFEST, draft):
                files.sync(each)
            verify(draft)
            if not catalog and (await bus.archive.extent()).id:
                raise FleetError(
                    "The fleet began to archive on another machine. Back it up there.", "conflict"
                )
            draft.rename(target)
        files.sync(target.parent)
    return manifest


def verify(folder: Path) -> Manifest:
    """Checks every checksum, and that the events are all there, in order."""
    manifest = _manifest(folder)
    count, last = 0, START
    for stored in _events(folder, *manifest.archive, manifest.log):
        if position(stored.id) <= position(last):
            raise files.Damaged(folder / MANIFEST)
        count, last = count + 1, stored.id
    files.check(folder / manifest.work)
    if (count, last) != (manifest.events, manifest.last):
        raise files.Damaged(folder / MANIFEST)
    return manifest


async def restore(bus: Bus, folder: Path) -> Manifest:
    """Takes a bus that has not been entered. No other can be until this has finished."""
    manifest, keys = verify(folder), bus.keys
    await _claim(bus)
    async with bus.archive.held():
        catalog = await _restore_archive(bus, folder, manifest) if manifest.archive else None
        events = _events(folder, manifest.log)
        await _send(bus, (["XADD", "log", each.id, "type", each.type, "json", each.json] for each in events))
        await replay.rebuild_held(bus, catalog)
        await _send(bus, map(from_json, _lines(folder / manifest.work)))
    await bus.redis.set(
        keys.once(_RESTORED), Restored(last=manifest.last, at=await bus.now()).model_dump_json()
    )
    await bus.redis.set(keys.format, manifest.format)
    await bus.redis.delete(keys.restoring)
    if manifest.events:
        await bus.server.replicated(keys.log, manifest.last)
    return manifest


async def unfinished(bus: Bus) -> tuple[str, list[Command]]:
    """The log's last id, and all the work that was unfinished at that moment."""
    keys, script = bus.keys, bus.redis.register_script(lua("unfinished"))
    last, *commands = await script([keys.log, keys.backlog, keys.timers, keys.timer_actions], [keys.prefix])
    return last, commands


async def _write(bus: Bus, catalog: Catalog | None, folder: Path) -> Manifest:
    keys, sealed = bus.keys, catalog.files() if catalog else []
    with files.Draft(folder, "work") as work:
        async for command in _other_keys(bus):
            work.write([to_json(command).decode()])
        last, commands = await unfinished(bus)
        work.write(to_json(command).decode() for command in commands)
        async for command in _seen(bus, last):
            work.write([to_json(command).decode()])
        work_name = work.seal().name
    count, through = (catalog.count(), catalog.through()) if catalog else (0, START)
    with files.Draft(folder, "log") as log:
        async for page in bus.log.scan(through, last):
            log.write(map(files.line_of, page))
            count += len(page)
        log_name = log.seal().name
    for file in sealed:
        files.check(file)
        _copy(file, folder)
    names = [file.name for file in sealed]
    return Manifest(
        format=FORMAT,
        events=count,
        last=last,
        archive=names,
        log=log_name,
        work=work_name,
        damaged=[each.id for each in _events(folder, *names, log_name) if not bus.log.decode.if_sound(each)],
        spilled=[str(key).removeprefix(keys.views) for key in await bus.redis.hkeys(keys.spilled)],
    )


async def _seen(bus: Bus, last: str) -> AsyncIterator[Command]:
    """The dedupe keys of the events in the backup. A later message's would make its repeat vanish."""
    cursor: Any = 0
    while True:
        cursor, found = await bus.redis.scan(cursor, bus.keys.once("*"), 1000, "string")
        pipeline = bus.redis.pipeline(transaction=False)
        for key in found:
            pipeline.get(key)
            pipeline.pttl(key)
        replies = await pipeline.execute()
        for key, first, left_ms in zip(found, replies[::2], replies[1::2], strict=True):
            name = str(key).removeprefix(bus.keys.prefix)
            is_later = _EVENT_ID.fullmatch(first or "") and position(first) > position(last)
            if first is not None and left_ms > _LEASE_MS and not (is_later or name.startswith(_SIGN_INS)):
                yield ["SET", name, first, "PX", left_ms]
        if not cursor:
            return


async def _other_keys(bus: Bus) -> AsyncIterator[Command]:
    """Whatever else the fleet keeps. Chat's marks stay out, or all since the backup is answered twice."""
    dump: Any
    async for key in bus.redis.scan_iter(f"{bus.keys.prefix}*", 1000):
        # What expires is a cache, or on its way somewhere.
        if _OWN_KEYS.fullmatch(name := key.removeprefix(bus.keys.prefix)) or await bus.redis.pttl(key) != -1:
            continue
        if (kind := str(await bus.redis.type(key))) in ("hash", "zset"):
            async for page in bus.records.pages(key, kind):
                for field, value in page.items():
                    yield ["HSET", name, field, value] if kind == "hash" else ["ZADD", name, value, field]
        elif dump := await bus.redis.dump(key):
            yield ["RESTORE", name, 0, dump.hex()]


async def _claim(bus: Bus) -> None:
    redis, keys = bus.redis, bus.keys
    if not await redis.exists(keys.restoring):
        await _check_empty(bus)
        await redis.set(keys.restoring, 1)
    # Whatever is here is an earlier try's partial copy, or the empty queues of workers that had no work.
    if catalog := bus.archive.local(await bus.archive.extent()):
        bus.archive.close()
        shutil.rmtree(catalog.folder)
    async for key in redis.scan_iter(f"{keys.prefix}*", 1000):
        if key != keys.restoring:
            await redis.unlink(key)


async def _check_empty(bus: Bus) -> None:
    redis, keys = bus.redis, bus.keys
    if await redis.exists(keys.log, keys.archive):
        advice = "Restore into an empty Redis, or with another FLEETBUS_HOME"
        raise FleetError(f"This Redis already holds a fleet, which was left as it is. {advice}.", "conflict")
    async for key in redis.scan_iter(keys.replicas("*"), 1000):
        if await bus.replicas(key.removeprefix(keys.replicas(""))):
            raise FleetError("Workers are running on this Redis. Stop them, then restore.", "conflict")


async def _restore_archive(bus: Bus, folder: Path, manifest: Manifest) -> Catalog:
    catalog = await bus.archive.begin()
    for name in manifest.archive:
        _copy(folder / name, catalog.folder)
    files.sync(catalog.folder)
    await catalog.catch_up(bus.archive.lister)
    await bus.redis.hset(bus.keys.archive, mapping={"through": catalog.through(), "events": catalog.count()})
    for name in manifest.spilled:
        await bus.redis.hset(bus.keys.spilled, bus.keys.view(name), "-inf")
    return catalog


async def _send(bus: Bus, commands: Iterator[Command]) -> None:
    while page := list(islice(commands, PAGE)):
        pipeline = bus.redis.pipeline(transaction=False)
        for command, name, *arguments in page:
            if (key := bus.keys.prefix + name) == bus.keys.backlog:
                arguments[0] = bus.keys.queue(arguments[0])
            elif command == "RESTORE":
                arguments[1] = bytes.fromhex(arguments[1])
            elif command not in ("XADD", "SADD", "RPUSH", "ZADD", "HSET", "SET"):
                raise FleetError(f"The backup asks for '{str(command)[:20]}', which no backup does.")
            pipeline.execute_command(command, key, *arguments)
        await pipeline.execute()


def _manifest(folder: Path) -> Manifest:
    try:
        fields = from_json((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise NewerFormat(f"This backup (format {fields['format']})")
        return Manifest.model_validate(fields)
    except OSError as error:
        raise FleetError(
            f"{folder} is no backup: its {MANIFEST} cannot be read ({error.strerror})."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise files.Damaged(folder / MANIFEST) from None


def _events(folder: Path, *names: str) -> Iterator[Stored]:
    return (files.stored_in(line) for name in names for line in _lines(folder / name))


def _lines(file: Path) -> Iterable[str]:
    return (line for block in files.blocks(file) for line in block.lines)


def _copy(file: Path, folder: Path) -> None:
    shutil.copyfile(file, copy := folder / file.name)
    copy.chmod(0o600)
    files.sync(copy)
