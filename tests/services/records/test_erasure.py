import asyncio
import itertools
from contextlib import aclosing

import pytest

from bus import backup, replay
from schemas.errors import FleetError
from services.cli.records import erasure
from services.cli.records.keeper import archive_older
from services.cli.running.host import WORKERS
from services.cli.site import Site
from services.desk import jobs
from services.desk.caller import Caller
from services.desk.requests import NewJob
from services.views import examples
from services.views.jobs import JOBS
from services.views.memories import MEMORIES
from tests.bus.crashes import survives
from tests.support.agents import Gate, call, reply_to, result_of, staffed_charter
from tests.support.fleet import FOR_FINANCE, FOR_TECH
from tests.support.redis_server import RedisServer
from tests.support.searching import files_with, keys_with
from tests.support.waiting import until

SECRET = "Zx9hunter2"
STRIDE = 31


@pytest.fixture
def private_redis():
    """It writes its file as the embedded server does."""
    with RedisServer(**{"aof-use-rdb-preamble": "no", "appendfsync": "no"}) as server:
        yield server


async def erase_message(fleet, name, *words):
    return await erasure.erase(fleet.bus, await erasure.of_message(await fleet.caller(), name, words))


def shape(trail):
    return [(each["id"], each["type"], each["actor"], each["cause"]) for each in trail]


async def all_examples(bus):
    shards = (await bus.all(examples.CHANGES)).keys() - {examples.ANY}
    return [each for shard in shards for each in await bus.all(examples.shard(shard))]


@pytest.mark.parametrize("is_archived", [False, True])
async def test_a_password_goes_from_everywhere_and_the_trail_keeps_its_shape(
    private_redis, start_fleet, is_archived
):
    fleet = await start_fleet(redis_url=private_redis.url)
    nina, peter, olga = await fleet.as_people("nina", "peter", "olga")
    sent = await nina.say(f"{FOR_TECH}, my password is {SECRET}.", to="tech")
    await nina.hears(sent["conversation"], "H-1")
    await peter.do("approve", "H-1", note=f"Logged in with {SECRET.upper()} and saw it")
    await olga.ask(FOR_FINANCE)
    await olga.open("office", f"Someone posted {SECRET} in the open")
    await nina.ask(FOR_FINANCE, conversation="later")
    await fleet.idle()
    vectors = await until(lambda: fleet.bus.redis.keys(fleet.bus.keys.live("vectors:*")))
    if is_archived:
        await archive_older(fleet.bus, 0)
    before, other = await fleet.operator.trail("H-1"), await fleet.operator.trail("H-2")
    assert files_with(SECRET, private_redis.folder) and await all_examples(fleet.bus)

    done = await erase_message(fleet, sent["event"])

    assert done.is_settled and done.is_off_disk and not done.unchangeable
    for words in (SECRET, "my password is"):
        assert keys_with(words, private_redis.client) == []
        assert files_with(words, private_redis.folder, fleet.site.home.folder) == []
    after = await fleet.operator.trail("H-1")
    assert shape(after[:-1]) == shape(before)
    assert (after[-1]["type"], after[-1]["data"]) == ("text.erased", {"message": sent["event"]})
    handoff = await peter.handoff("H-1")
    assert (handoff["title"], handoff["context"]) == ("[erased]", "[erased]")
    assert handoff["history"][-1]["note"] == "Logged in with [erased] and saw it"
    assert (await olga.handoff("H-3"))["title"] == "Someone posted [erased] in the open"
    assert await fleet.operator.trail("H-2") == other
    assert await all_examples(fleet.bus) == []
    assert not await fleet.bus.redis.exists(*vectors)
    await peter.do("complete", "H-1", note="Fixed.")
    await nina.hears(sent["conversation"], "Fixed.")


async def test_a_person_goes_with_their_memories_and_jobs_and_others_stay(staffed, model, shared_redis):
    fleet = await staffed()
    nina, olga = await fleet.as_people("nina", "olga")
    await result_of(nina, "remember", conversation="talk", text="She keeps llamas")
    await result_of(olga, "remember", conversation="talk", text="She keeps bees")
    for person, prompt in (("nina", "Feed the llamas"), ("olga", "Feed the bees")):
        await jobs.add(
            await fleet.caller(person), NewJob(schedule="every 10m", prompt=prompt, profile="support")
        )
    await olga.open("tech", "Printer", context="It jams")
    await nina.open("tech", "Llamas in the lobby")
    await fleet.idle()
    await archive_older(fleet.bus, 0)
    olgas = await olga.messages("talk")

    await erasure.erase(fleet.bus, await erasure.of_person(await fleet.caller(), "Nina"))
    await fleet.idle()

    assert keys_with("llamas", shared_redis.client) == files_with("llamas", fleet.site.home.folder) == []
    assert [each.text for shelf in (await fleet.bus.all(MEMORIES)).values() for each in shelf] == [
        "She keeps bees"
    ]
    assert [job.owner for job in (await fleet.bus.all(JOBS)).values()] == ["olga"]
    assert await olga.messages("talk") == olgas
    assert (await fleet.event("text.erased")).data.of == "nina"
    assert await reply_to(nina, await nina.say("Hello", to="support", conversation="talk")) == "Echo: Hello"
    assert "llamas" not in repr(model.requests[-1])


async def test_queued_entries_lose_it_and_keep_their_order(start_fleet, model, shared_redis):
    fleet = await start_fleet(staffed_charter(model, {"support": {}}))
    await fleet.stop("router")
    sent = [
        await fleet.operator.say(text, to="support", conversation="talk")
        for text in (f"Use {SECRET}", "Second", f"Again: {SECRET}", "Fourth")
    ]

    await erase_message(fleet, sent[0]["id"])
    assert keys_with(SECRET, shared_redis.client) == []
    await fleet.start("router")

    assert [await reply_to(fleet.operator, each) for each in sent] == [
        f"Echo: {text}" for text in ("[erased]", "Second", "Again: [erased]", "Fourth")
    ]


async def test_an_answer_that_was_under_way_is_erased_too(staffed, model, shared_redis):
    model.script = gate = Gate()
    fleet = await staffed()
    sent = await fleet.operator.say(f"slow: {SECRET}", to="support")
    await until(lambda: model.requests)

    erasing = asyncio.create_task(erase_message(fleet, sent["event"]))
    await until(lambda: not keys_with(SECRET, shared_redis.client))
    gate.opened.set()

    assert (await erasing).is_settled
    await fleet.idle()
    assert keys_with(SECRET, shared_redis.client) == []
    assert await fleet.events("agent.replied")


async def test_erasing_in_a_busy_fleet_loses_no_other_message(fleet, shared_redis):
    nina = await fleet.as_person("nina")
    sent = await nina.say(f"The key is {SECRET}", to="tech")
    erasing, count = asyncio.create_task(erase_message(fleet, sent["event"])), 0
    while not erasing.done():
        await fleet.operator.say(f"Request {count}", to="tech")
        count += 1
    await erasing
    await fleet.idle()

    titles = [event.data.title for event in await fleet.events("handoff.opened")]
    assert sorted(titles) == sorted(["[erased]", *(f"Request {n}" for n in range(count))])
    assert keys_with(SECRET, shared_redis.client) == []


async def test_a_plain_word_goes_when_named_and_a_known_one_stays(fleet):
    nina, olga = await fleet.as_people("nina", "olga")
    await olga.open("tech", "Upgrade to python3")
    sent = await nina.say("On python3 my passphrase is swordfish", to="tech")
    await nina.hears(sent["conversation"], "H-2")
    await olga.open("tech", "Is swordfish safe on python3")

    await erase_message(fleet, "h-2", "swordfish")

    assert [each["title"] for each in await fleet.operator.handoffs()] == [
        "Is [erased] safe on python3",
        "[erased]",
        "Upgrade to python3",
    ]


async def test_what_cannot_be_erased_is_refused(fleet):
    caller, sent = await fleet.caller(), await fleet.operator.say(FOR_TECH)
    for planning, words in (
        (erasure.of_message(caller, "1700000000000-0"), "no message"),
        (erasure.of_message(caller, (await fleet.event("charter.submitted")).id), "holds no text"),
        (erasure.of_message(caller, sent["event"], ["a"]), "4 characters"),
        (erasure.of_person(caller, "nobody"), "holds nothing"),
        (erasure.of_person(caller, "worker:router"), "holds nothing"),
    ):
        with pytest.raises(FleetError, match=words):
            await planning


async def test_an_erasure_that_crashes_is_finished_later(staffed, private_redis, tmp_path):
    fleet = await staffed()
    sent = await fleet.operator.say(call("remember", text=f"The key is {SECRET}"), to="support")
    await reply_to(fleet.operator, sent)
    await fleet.operator.open("tech", f"Change {SECRET}")
    await fleet.idle()
    await archive_older(fleet.bus, 0)
    await fleet.stop(*WORKERS[1:])
    await fleet.operator.say(f"Still {SECRET}")
    events = (await backup.back_up(fleet.bus, tmp_path / "backup")).events

    for step in itertools.count(step=STRIDE):
        private_redis.client.flushall()
        site = Site({"FLEETBUS_HOME": str(tmp_path / str(step)), "FLEETBUS_REDIS_URL": private_redis.url})
        async with aclosing(site.unopened_bus()) as bus:
            await backup.restore(bus, tmp_path / "backup")
            plan = await erasure.of_message(await Caller.of(bus, "operator"), sent["event"])
            finished = await survives(bus, step, lambda bus=bus, plan=plan: erasure.erase(bus, plan))
        async with site.bus() as bus:
            await erasure.finish(bus)
            log = [each async for page in bus.log.scan() for each in page]
            assert (await replay.verify(bus)).differing == {}
            if len(log) > events:
                assert [each.type for each in log].count("text.erased") == 1
                assert keys_with(SECRET, private_redis.client) == []
                assert files_with(SECRET, site.home.folder, private_redis.folder) == []
            else:
                assert (len(log), finished) == (events, False) and step < 10
        if finished:
            break
