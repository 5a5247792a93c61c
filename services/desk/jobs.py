"""Making, changing and listing jobs. The rules are the dispatcher's; this asks it and waits."""

from typing import Any

from bus.core import Bus
from schemas.charter import Charter
from schemas.envelope import Body
from schemas.errors import FleetError, suggestion
from schemas.events import jobs as events
from schemas.events.jobs import JobVerb, Plan, job_id
from schemas.events.messages import direct_line, inbox_of, main_chat
from schemas.schedules import local, time_zone
from services.desk import asking, lookup
from services.desk.caller import Caller, trail_of
from services.desk.requests import NewJob
from services.views.jobs import JOBS, LEDGERS, Job, jobs_of


async def add(caller: Caller, new: NewJob) -> dict[str, Any]:
    agent = caller.charter.addressee(new.profile)
    if caller.person is None:
        raise FleetError("Only a person can have a job.", "forbidden")
    plan = Plan(
        agent=agent,
        prompt=new.prompt,
        schedule=new.schedule,
        timezone=new.timezone or caller.charter.timezone_of(caller.person),
        conversation=main_chat(caller.person, agent),
        destination=destination(caller.charter, new.to),
    )
    created = await _ask(caller, events.JobRequested(owner=caller.person, plan=plan), "job", new.id)
    assert isinstance(created, events.JobCreated)
    return describe(Job.of(created, trail="", audience=()))


async def change(caller: Caller, name: str, verb: JobVerb, request_id: str = "") -> dict[str, Any]:
    job = await caller.bus.get(JOBS, job_id(name))
    if job is None or not (caller.admin or job.owner == caller.actor):
        raise FleetError(f"You have no job {name[:40]}. See them with: fleetbus cron list", "unknown")
    request = events.JobChangeRequested(owner=job.owner, job=job.id, verb=verb)
    await _ask(caller, request, f"job:{job.id}:{verb}", request_id)
    after = await caller.bus.get(JOBS, job.id)
    return describe(after) if after else describe(job) | {"status": "removed", "next_run": None}


async def every(caller: Caller, limit: int) -> list[dict[str, Any]]:
    """The newest of each owner's: all owners for an admin, and otherwise the caller."""
    owners = sorted(await caller.bus.all(LEDGERS)) if caller.admin else [caller.actor]
    keys = (caller.bus.keys.view(jobs_of(owner).name) for owner in owners)
    ids = [name for page in await caller.bus.records.each("ZREVRANGE", keys, 0, limit - 1) for name in page]
    return [*map(describe, await lookup.named(caller.bus, JOBS, ids))]


async def owned_by(bus: Bus, owner: str, limit: int) -> list[Job]:
    return await lookup.first(bus, JOBS, [jobs_of(owner)], limit, newest=True)


def destination(charter: Charter, name: str) -> str | None:
    key = name.strip().lower().lstrip("@#")
    if not key:
        return None
    if key in charter.departments:
        return inbox_of(key)
    if key in charter.people:
        return direct_line(key)
    advice = suggestion(key, {*charter.departments, *charter.people})
    raise FleetError(f"There is no department or person '{name[:64]}' to send results to. {advice}")


def describe(job: Job) -> dict[str, Any]:
    def shown(stamp: int | None) -> str | None:
        return local(stamp, time_zone(job.plan.timezone)).isoformat(timespec="seconds") if stamp else None

    return {
        "id": job.id,
        "owner": job.owner,
        "profile": job.plan.agent,
        "schedule": job.plan.schedule,
        "timezone": job.plan.timezone,
        "prompt": job.plan.prompt,
        "conversation": job.plan.conversation,
        "destination": job.plan.destination,
        "routine": job.routine,
        "status": "running" if job.running else "paused" if job.paused else "scheduled",
        "next_run": shown(job.due),
        "last_run": shown(job.last_run),
        "last_outcome": job.last_outcome,
        "last_trail": job.last_trail,
    }


async def _ask(caller: Caller, request: Body, kind: str, request_id: str) -> Body:
    once = asking.once_key(caller, kind, request_id)
    event = caller.event(request, trail_of(once))
    answer = await asking.ask(caller, "cron", event, once, may_repeat=bool(request_id))
    if isinstance(answer, events.JobRefused):
        raise FleetError(answer.sentence, answer.reason)
    return answer
