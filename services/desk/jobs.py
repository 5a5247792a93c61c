"""Making, changing and listing jobs. The rules are the dispatcher's; this asks it and waits."""

from typing import Any

from bus.core import Bus
from bus.views import State
from schemas.charter import Charter
from schemas.envelope import Body
from schemas.errors import FleetError, suggestion
from schemas.events import jobs as events
from schemas.events.jobs import JobVerb, Plan, job_id
from schemas.events.messages import direct_line, inbox_of, main_chat
from schemas.events.operations import WorkFailed
from schemas.schedules import local, time_zone
from services.desk.caller import Caller, new_trail
from services.desk.requests import NewJob
from services.views.jobs import JOBS, LEDGERS, Job, jobs_of

_PATIENCE_S = 8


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
    created = await _ask(caller, events.JobRequested(owner=caller.person, plan=plan))
    assert isinstance(created, events.JobCreated)
    job = Job(
        id=created.job,
        owner=created.owner,
        plan=created.plan,
        once=created.once,
        due=created.due,
        trail="",
        audience=(),
    )
    return describe(job)


async def change(caller: Caller, name: str, verb: JobVerb) -> dict[str, Any]:
    job = await caller.bus.get(JOBS, job_id(name))
    if job is None or not (caller.admin or job.owner == caller.actor):
        raise FleetError(f"You have no job {name[:40]}. See them with: fleetbus cron list", "unknown")
    await _ask(caller, events.JobChangeRequested(owner=job.owner, job=job.id, verb=verb))
    after = await caller.bus.get(JOBS, job.id)
    return describe(after) if after else describe(job) | {"status": "removed", "next_run": None}


async def every(caller: Caller, limit: int) -> list[dict[str, Any]]:
    """The newest of each owner's: all owners for an admin, and otherwise the caller."""
    owners = sorted(await caller.bus.all(LEDGERS)) if caller.admin else [caller.actor]
    return [describe(job) for owner in owners for job in await owned_by(caller.bus, owner, limit)]


async def owned_by(bus: Bus, owner: str, limit: int) -> list[Job]:
    ids = [name for name, _ in await bus.highest([jobs_of(owner)], None, limit)]

    def records(state: State) -> list[Job]:
        state.need(*((JOBS, name) for name in ids))
        return [job for name in ids if (job := state.get(JOBS, name))]

    return await bus.read(records)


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


async def _ask(caller: Caller, request: Body) -> Body:
    event = caller.event(request, new_trail())
    answer = await caller.bus.log.outcome(
        await caller.bus.publish(event, once=f"job:{event.trail}"), _PATIENCE_S
    )
    if answer is None:
        raise FleetError("The request is safe in the log, and waits for the cron worker.", "unavailable")
    if isinstance(answer.data, events.JobRefused):
        raise FleetError(answer.data.sentence, answer.data.reason)
    if isinstance(answer.data, WorkFailed):
        raise FleetError(
            "The cron worker could not handle that. See why with: fleetbus dlq list", "unavailable"
        )
    return answer.data
