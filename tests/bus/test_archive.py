import asyncio
import gzip
import hashlib
import itertools
import json
import random

import pytest

from bus import replay
from bus.archive import files, moving
from bus.connection import ArchiveAway
from bus.log import START
from schemas.errors import FleetError
from tests.bus.crashes import survives
from tests.bus.ledger import KEYS, NOTES, ORDER, archive, everything, fill, fresh, ledger_bus, write
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(moving, "SMALL_TABLE", 2)
    monkeypatch.setattr(moving, "FILE_EVENTS", 7)
    monkeypatch.setattr(files, "_BLOCK_CHARS", 500)


@pytest.fixture
async def bus(redis_url, tmp_path):
    async with ledger_bus(redis_url, tmp_path / "archive") as bus:
        yield bus


@pytest.fixture
async def far(redis_url, tmp_path):
    """A machine without the archive's folder."""
    async with ledger_bus(redis_url, tmp_path / "far") as bus:
        yield bus


async def folder_of(bus):
    return bus.archive.root / (await bus.archive.extent()).id


async def test_history_leaves_redis_and_reads_as_before(bus):
    await fill(bus, 'a "quoted"\nline \u2028 é')
    await fill(bus)
    before = await everything(bus)

    assert await archive(bus) == 11

    assert await everything(bus) == before
    assert await replay.verify(bus) == replay.Report(12, {})
    assert sorted(await bus.redis.keys(bus.keys.views + "*")) == [
        bus.keys.view(name) for name in ("results:f", "trails:trail-f", "writes")
    ]


async def test_standard_tools_read_the_files(bus):
    ids = await fill(bus)
    await archive(bus)

    (file,) = (await folder_of(bus)).glob("*.jsonl.gz")
    lines = [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
    assert [(line["id"], line["event"]["data"]["key"]) for line in lines] == list(
        zip(ids, "abcde", strict=False)
    )
    assert hashlib.sha256(file.read_bytes()).hexdigest() in file.name
    assert file.stat().st_mode & 0o077 == 0


async def test_young_events_stay(bus):
    await fill(bus)
    assert await moving.move(bus, lambda _: False, before_ms=await bus.now() - 60_000) == 0
    assert (await bus.archive.extent()).id == ""


@pytest.mark.parametrize("seed", range(2))
async def test_any_mix_of_writes_deletions_and_archiving_reads_true(bus, seed):
    chance, notes = random.Random(seed), {}
    for _ in range(120):
        if chance.random() < 0.25:
            await archive(bus, chance.choice([1, 3, None]))
        else:
            key, text = chance.choice(KEYS), chance.choice(["x", "y", None])
            await write(bus, key, text)
            notes.pop(key, None)
            notes |= {key: text} if text else {}
        assert {key: note for key in KEYS if (note := await bus.get(NOTES, key))} == notes
        assert await bus.all(NOTES) == notes
        assert await bus.records.sizes([ORDER]) == [len(notes)]
        assert [key for key, _ in await bus.highest([ORDER], None, 3)] == list(notes)[::-1][:3]
    assert (await replay.verify(bus)).differing == {}


async def test_archiving_beside_writers_and_a_follower_loses_nothing(bus):
    async def follow():
        async for stored in bus.log.follow(START):
            seen.append(stored.id)
            await asyncio.sleep(0.002)

    async def write_all():
        return [await write(bus, KEYS[n % 6], None if n % 5 == 0 else str([n])) for n in range(120)]

    seen, writing = [], asyncio.create_task(write_all())
    following = asyncio.create_task(follow())
    while not writing.done():
        await archive(bus)
        assert (await replay.verify(bus)).differing == {}
    await until(lambda: len(seen) >= 120)
    following.cancel()

    assert seen == writing.result()
    assert await bus.log.ids("results:a") == writing.result()[::6]


@pytest.mark.parametrize("is_first", [True, False])
async def test_a_crash_at_any_step_loses_nothing(redis_url, tmp_path, is_first):
    # The first archiving differs from later ones only in how it begins.
    for step in range(16) if is_first else itertools.count():
        async with fresh(redis_url, tmp_path / str(step)) as bus:
            await fill(bus)
            if not is_first:
                await archive(bus)
            await fill(bus, "newer")
            await write(bus, "a", None)
            before = await everything(bus)

            finished = await survives(bus, step, lambda bus=bus: archive(bus))

            assert await everything(bus) == before
            assert (await replay.verify(bus)).differing == {}
            await archive(bus)
            assert await everything(bus) == before
            assert await bus.redis.xlen(bus.keys.log) == 1
            assert not list((await folder_of(bus)).glob("*.draft"))
        if finished:
            break
    assert is_first or step > 20


async def test_another_machine_reads_through_the_archives_worker(bus, far):
    await fill(bus)
    await fill(bus)
    before = await everything(far)
    await archive(bus)

    with pytest.raises(ArchiveAway, match="fleetbus worker archive"):
        await far.get(NOTES, "a")
    # New work does not need it.
    assert await far.get(NOTES, "new") is None
    assert await far.log.trail("new") == []
    for job in (archive, replay.verify):
        with pytest.raises(FleetError, match="archive is not here"):
            await job(far)

    serving = asyncio.create_task(bus.archive.answer())
    await until(lambda: serving.result() if serving.done() else bus.redis.pubsub_channels())
    assert await everything(far) == before
    serving.cancel()


async def test_a_full_redis_can_still_be_archived(private_redis, tmp_path):
    async with ledger_bus(private_redis.url, tmp_path) as bus:
        await fill(bus)
        before = await everything(bus)
        private_redis.client.config_set("maxmemory", 1)

        assert await archive(bus) == 5
        assert await everything(bus) == before


async def test_a_lost_index_is_noticed_and_made_again(bus):
    await fill(bus)
    await archive(bus)
    before = await everything(bus)
    bus.archive.close()
    (await folder_of(bus) / "index.sqlite").unlink()

    with pytest.raises(ArchiveAway, match="replay --rebuild"):
        await bus.get(NOTES, "a")
    with pytest.raises(FleetError, match="replay --rebuild"):
        await archive(bus)
    await replay.rebuild(bus)

    assert await everything(bus) == before
    assert not await bus.redis.exists(bus.keys.view("notes"))


@pytest.mark.parametrize(
    "damage",
    [
        """UPDATE records SET value = '"wrong"' WHERE field = 'a' AND kind = 'hash'""",
        "DELETE FROM records WHERE field = 'a'",
        "INSERT INTO records SELECT key, 'z', kind, value, since FROM records WHERE field = 'a'",
        "DELETE FROM listings",
    ],
)
async def test_damage_to_archived_views_is_named_and_rebuilt(bus, damage):
    await fill(bus)
    await archive(bus)
    before = await everything(bus)
    with bus.archive.local(await bus.archive.extent()).db as db:
        db.execute(damage)

    found = await replay.verify(bus)
    assert found.differing
    assert await replay.rebuild(bus) == found
    assert await everything(bus) == before
    assert (await replay.verify(bus)).differing == {}


@pytest.mark.parametrize("is_missing", [True, False])
async def test_a_damaged_file_is_named_and_never_read_as_empty(bus, is_missing):
    await fill(bus)
    await archive(bus)
    (file,) = (await folder_of(bus)).glob("*.jsonl.gz")
    sound = file.read_bytes()
    file.unlink() if is_missing else file.write_bytes(sound[:40] + b"!!" + sound[42:])

    for read in (lambda: bus.log.trail("trail-a"), lambda: replay.verify(bus)):
        with pytest.raises(ArchiveAway, match=file.name):
            await read()


async def test_a_damaged_event_is_archived_as_it_is(bus):
    damaged = await bus.redis.xadd(bus.keys.log, {"type": "job.done", "json": 'not\n"json'})
    await fill(bus)
    await archive(bus)
    assert await bus.log.stored([damaged]) == [(damaged, "job.done", 'not\n"json')]
