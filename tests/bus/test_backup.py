import asyncio
import itertools
import json
from contextlib import aclosing

import pytest

from bus import backup, replay
from bus.archive import moving
from bus.codec import NewerFormat
from bus.core import Bus
from bus.handlers import Doer, Retry, Timer
from bus.worker import serve
from schemas.errors import FleetError
from tests.bus.crashes import survives
from tests.bus.ledger import archive, everything, fill, fresh, ledger_bus, write
from tests.bus.toys import DECIDER, QUEUE, VIEWS, WIRING, ask, asked, finish, is_idle, results
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(moving, "SMALL_TABLE", 2)


@pytest.fixture
async def saved(redis_url, tmp_path):
    """A backup of a partly archived fleet, and what that fleet showed. Redis is empty again."""
    async with ledger_bus(redis_url, tmp_path / "first") as bus:
        await fill(bus)
        await archive(bus)
        await write(bus, "a", None)
        await write(bus, "b", "newer")
        await backup.back_up(bus, tmp_path / "backup")
        shown = await everything(bus)
        await bus.redis.flushall()
    return tmp_path / "backup", shown


async def restore(url, folder, make=lambda url: Bus.at(url, WIRING, VIEWS)):
    async with aclosing(make(url)) as bus:
        return await backup.restore(bus, folder)


async def run_until(url, condition):
    async with Bus.at(url, WIRING, VIEWS) as bus:
        stop = asyncio.Event()
        serving = asyncio.create_task(serve(bus, [DECIDER], stop))
        await until(lambda: condition(bus))
        stop.set()
        await serving


async def test_backups_of_a_busy_fleet_finish_each_job_once_and_in_order(bus, start, private_redis, tmp_path):
    async def flaky(event):
        if event.data.n % 7 == 3 and event.id not in failed:
            failed.add(event.id)
            raise Retry("Not yet.", patience_s=60)
        return await finish(event)

    async def ask_all():
        for n in range(30):
            await asyncio.gather(*(ask(bus, key, n) for key in "abc"))

    failed, asking = set(), asyncio.create_task(ask_all())
    start(Doer(QUEUE, flaky, 2))
    folders = []
    while not asking.done():
        folders.append(tmp_path / str(len(folders)))
        await backup.back_up(bus, folders[-1])

    for folder in folders[:: len(folders) // 3 + 1]:
        private_redis.client.flushall()
        await restore(private_redis.url, folder)
        async with Bus.at(private_redis.url, WIRING, VIEWS) as copy:
            # Sources repeat what they are unsure of.
            for n in range(30):
                await asyncio.gather(*(ask(copy, key, n) for key in "abc"))
            await run_until(private_redis.url, is_idle)
            assert [await results(copy, key) for key in "abc"] == [list(range(30))] * 3
            assert (await replay.verify(copy)).differing == {}


async def test_timers_and_other_keys_come_back_under_another_fleets_name(bus, redis_url, tmp_path):
    await ask(bus, "a", 0)
    await bus.publish(Timer("later", await bus.now(), asked("a", 1)), once="timer")
    await bus.redis.set(bus.keys.prefix + "mark", b"\xff\x00")
    await bus.redis.zadd(bus.keys.prefix + "heard", {"room": 1800000000123})
    await bus.redis.zadd(bus.keys.once("note:heard:chat"), {"heard": 1800000000123})
    await bus.redis.set(bus.keys.once("session:digest"), "ana", ex=60)
    await backup.back_up(bus, tmp_path / "backup")

    await restore(url := f"{redis_url}?fleet=other", tmp_path / "backup")

    async def both_are_done(other):
        return await results(other) == [0, 1] and await is_idle(other)

    await run_until(url, both_are_done)
    async with Bus.at(url, WIRING, VIEWS) as other:
        assert await other.redis.strlen("{other}:mark") == 2
        assert await other.redis.zscore("{other}:heard", "room") == 1800000000123
        assert not await other.redis.exists("{other}:once:session:digest", "{other}:once:note:heard:chat")
    assert await results(bus) == []


async def test_a_crash_during_a_restore_is_noticed_and_can_be_run_again(saved, redis_url, tmp_path):
    folder, shown = saved
    for step in itertools.count(step=5):
        root = tmp_path / str(step)
        async with aclosing(ledger_bus(redis_url, root)) as bus:
            await bus.redis.flushall()
            finished = await survives(bus, step, lambda bus=bus: backup.restore(bus, folder))
            is_partial = await bus.redis.exists(bus.keys.restoring)
            if is_partial:
                with pytest.raises(FleetError, match="has not finished"):
                    await ledger_bus(redis_url, root).__aenter__()
            if is_partial or not await bus.log.size():
                await restore(redis_url, folder, lambda url, root=root: ledger_bus(url, root))
        async with ledger_bus(redis_url, root) as bus:
            assert await everything(bus) == shown
            assert (await replay.verify(bus)).differing == {}
        if finished:
            break
    assert step > 20


async def test_a_crash_at_any_step_of_a_backup_leaves_a_whole_one_or_none(redis_url, tmp_path):
    async with fresh(redis_url, tmp_path / "archive") as bus:
        await fill(bus)
        await archive(bus)
        for step in itertools.count():
            folder = tmp_path / str(step)
            finished = await survives(bus, step, lambda folder=folder: backup.back_up(bus, folder))
            assert not (finished or folder.exists()) or backup.verify(folder).events == 6
            if finished:
                break
    assert step > 10


async def test_nothing_is_overwritten(saved, bus, start, redis_url):
    folder, _ = saved
    replica = start(DECIDER)
    await until(lambda: bus.replicas(QUEUE))
    with pytest.raises(FleetError, match="Workers are running"):
        await restore(redis_url, folder)
    replica.stop.set()

    await ask(bus)
    with pytest.raises(FleetError, match="already holds a fleet"):
        await restore(redis_url, folder)
    with pytest.raises(FleetError, match="already exists"):
        await backup.back_up(bus, folder)
    assert backup.verify(folder).events == 8


@pytest.mark.parametrize("pattern", ["0*.gz", "log.*", "work.*", "manifest.json"])
@pytest.mark.parametrize("is_missing", [True, False])
async def test_a_damaged_backup_is_refused_before_anything_is_written(
    saved, shared_redis, pattern, is_missing
):
    (file,) = saved[0].glob(pattern)
    file.unlink() if is_missing else file.write_bytes(file.read_bytes()[:-3])

    with pytest.raises(FleetError, match=file.name):
        await restore(shared_redis.url, saved[0])
    assert shared_redis.client.keys() == []


@pytest.mark.parametrize(
    ("change", "error"),
    [({"format": 99}, NewerFormat), ({"archive": []}, FleetError), ({"log": "../log"}, FleetError)],
)
async def test_a_manifest_must_agree_with_its_files(saved, change, error):
    manifest = saved[0] / backup.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(error):
        backup.verify(saved[0])


async def test_no_backup_is_made_that_this_release_could_not_restore(bus, tmp_path):
    await bus.redis.xadd(bus.keys.log, {"type": "never.heard_of", "json": "{}"})

    with pytest.raises(NewerFormat):
        await backup.back_up(bus, tmp_path / "backup")

    assert not (tmp_path / "backup").exists()
