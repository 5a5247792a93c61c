import re

import pytest

from schemas import limits, schedules
from schemas.errors import FleetError
from services.cli.running.host import WORKERS
from services.cron import runs
from services.desk import jobs
from services.desk.requests import NewJob
from tests.standins.model import WrongKey
from tests.support.agents import Gate, approval_in, call, obedient, result_of, staffed_charter
from tests.support.waiting import until

SCHEDULER = {"support": {"tools": ["cron"]}}


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(schedules, "SHORTEST_INTERVAL_MS", 0)


async def add(fleet, schedule, prompt, person="nina", **more):
    return await jobs.add(
        await fleet.caller(person), NewJob(schedule=schedule, prompt=prompt, profile="support", **more)
    )


async def listed(fleet, person="operator"):
    return await jobs.every(await fleet.caller(person), 100)


async def at_least(fleet, count, type):
    async def enough():
        return len(await fleet.events(type)) >= count

    await until(enough)


async def test_a_check_asked_for_in_words_runs_once_across_a_restart_and_reports_where_it_was_asked(
    staffed, model
):
    fleet = await staffed(SCHEDULER)
    nina, peter = await fleet.as_people("nina", "peter")
    sent = await nina.say(
        call("schedule_job", schedule="in 1s", prompt="Is it done?", also_to="tech"),
        to="support",
        conversation="c",
    )
    await nina.say(f"/approve {await approval_in(nina, 'c')}", conversation="c")
    assert "also go to tech" in await nina.hears("c", "Its next run is on")
    await fleet.stop("cron", "conversation")
    await fleet.start("cron", "cron", "conversation")

    await nina.hears("c", "It is time for the scheduled check")
    assert "schedule of Nina" in await peter.hears("@tech", "Is it done?")
    await fleet.event("job.removed")
    (run,) = await fleet.events("job.run_started")
    assert run.trail != sent["trail"] and run.person == "nina"
    assert await listed(fleet) == []


async def test_a_check_always_reports_and_a_routine_may_stay_silent(staffed, model, quick):
    model.script = lambda _: "PASS"
    fleet = await staffed()
    nina = await fleet.as_person("nina")
    await add(fleet, "every 0.1s", "Anything?")
    await at_least(fleet, 2, "job.run_ended")
    assert (await nina.get("/api/conversations/support")).status == 404
    assert (await listed(fleet))[0]["last_outcome"] == "silent"
    await add(fleet, "in 0.01s", "Anything?")
    await fleet.event("job.removed")
    assert await nina.told("support") == ["The check ran, and found nothing to report."]


async def test_a_run_never_overlaps_the_last(staffed, model, quick):
    model.script = Gate()
    fleet = await staffed()
    job = await add(fleet, "every 0.05s", "slow")
    await at_least(fleet, 3, "job.run_skipped")
    with pytest.raises(FleetError, match="never overlap"):
        await jobs.change(await fleet.caller(), job["id"], "run")
    assert len(await fleet.events("job.run_started")) == 1
    await fleet.operator.ask("/status", to="support")
    model.script.opened.set()


@pytest.mark.parametrize("down", [WORKERS, ("cron",)])
async def test_runs_missed_in_downtime_become_one_late_run(staffed, model, quick, monkeypatch, down):
    monkeypatch.setattr(runs, "LATE_MS", 300)
    fleet = await staffed()
    await add(fleet, "every 0.4s", "Anything?")
    await fleet.stop(*down)
    before, stopped = len(await fleet.events("job.run_started")), await fleet.bus.now()

    async def three_are_missed():
        return await fleet.bus.now() > stopped + 1200

    await until(three_are_missed)
    await fleet.start(*down)
    await at_least(fleet, before + 1, "job.run_started")
    late = (await fleet.events("job.run_started"))[before].data
    assert late.late_ms >= 800 and late.due > late.at
    await until(lambda: any("It is late" in request.last for request in model.requests))


async def test_a_failing_routine_tells_its_owner_and_pauses(staffed, model, quick):
    model.script = lambda _: WrongKey()
    fleet = await staffed()
    fleet.expected_dead_letters = 3
    job = await add(fleet, "every 0.05s", "Anything?")
    await fleet.event("job.paused")
    await (await fleet.as_person("nina")).hears("support", "failed 3 times in a row")
    model.script = obedient
    assert (await jobs.change(await fleet.caller("nina"), job["id"], "resume"))["next_run"]
    await fleet.event("agent.replied")


async def test_a_routine_stops_when_its_creator_loses_access(staffed, model, quick):
    fleet = await staffed()
    await add(fleet, "every 0.1s", "Anything?")
    await fleet.apply(staffed_charter(model, {"support": {"allow": ["sam"]}}))
    assert "Nina may not use" in (await fleet.event("job.paused")).data.why


async def test_a_run_cannot_make_jobs(staffed):
    fleet = await staffed(SCHEDULER)
    await add(fleet, "in 0.01s", call("schedule_job", schedule="every 1h", prompt="More"))
    assert "never by a job" in (await fleet.event("agent.replied")).data.text


async def test_jobs_are_their_owners_and_bounded(staffed, monkeypatch):
    monkeypatch.setattr(limits, "JOBS", 1)
    fleet = await staffed(SCHEDULER | {"tech": {}})
    nina, sam = await fleet.as_people("nina", "sam")
    assert "in the past" in await result_of(nina, "schedule_job", schedule="2020-01-01 10:00", prompt="x")
    assert "no department or person" in await result_of(
        nina, "schedule_job", schedule="in 1h", prompt="x", also_to="bob"
    )
    assert "no tool" in await result_of(nina, "schedule_job", to="tech", schedule="in 1h", prompt="x")
    job = re.search(r"J-\w+", await result_of(nina, "schedule_job", schedule="in 1h", prompt="Mine"))[0]
    assert "may have 1 jobs" in await result_of(nina, "schedule_job", schedule="in 2h", prompt="x")
    assert "Mine" in await result_of(nina, "list_jobs")
    assert await result_of(sam, "list_jobs") == "There are none." and await listed(fleet, "sam") == []
    assert "You have no job" in await result_of(sam, "change_job", job_id=job, action="remove")
    assert "removed" in await result_of(nina, "change_job", job_id=job, action="remove")


async def test_the_charters_routines_follow_the_charter(staffed, model):
    standup = {"schedule": "0 9 * * 1-5", "prompt": "Sum up the week"}
    fleet = await staffed({"support": {"routines": {"standup": standup}}})
    (job,) = await until(lambda: listed(fleet))
    await jobs.change(await fleet.caller(), job["id"], "run")
    await (await fleet.as_person("sam")).hears("@support", "Sum up the week")

    await fleet.apply(staffed_charter(model, {"support": {"routines": {"standup": standup}}, "tech": {}}))
    await fleet.idle()
    assert [each["id"] for each in await listed(fleet)] == [job["id"]]
    await fleet.apply(staffed_charter(model, {"support": {}}))
    await fleet.idle()
    assert await listed(fleet) == []
