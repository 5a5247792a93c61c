"""Making, changing and removing jobs."""

from bus.handlers import Output
from bus.views import State
from schemas import limits
from schemas.charter import OPERATOR, Charter
from schemas.envelope import AnyEvent, short_id
from schemas.errors import FleetError
from schemas.events import jobs as events
from schemas.events.jobs import Plan
from schemas.events.messages import NoticePosted, direct_line, inbox_of
from schemas.events.turns import Setting
from schemas.schedules import Once, first_run, spoken
from services.cron import runs
from services.cron.runs import DISPATCHER, record, timer_for
from services.views.charters import current_charter
from services.views.jobs import JOBS, LEDGERS, ROUTINES, Job, Ledger

Decision = tuple[list[Output], str]
"""The outputs, and the sentence that confirms them."""


def create(state: State, event: AnyEvent, request: events.JobRequested) -> Decision:
    charter, owner, plan = current_charter(state), request.owner, request.plan
    if reason := runs.lost_access(state, charter, owner, plan.agent):
        raise FleetError(f"The job cannot be made: {reason}", "forbidden")
    if owner != OPERATOR and (state.get(LEDGERS, owner) or Ledger()).kept >= limits.JOBS:
        raise FleetError(f"One person may have {limits.JOBS} jobs. Remove one first.", "conflict")
    created = _created(event, short_id("J", event.id, 10), owner, plan)
    assert created.due is not None
    sentence = f"Scheduled as {created.job}. Its next run is on {spoken(created.due, plan.timezone)}."
    if plan.destination:
        sentence += f" Its results also go to {plan.destination.lstrip('@').partition('~')[0]}."
    receipt = [event.then(NoticePosted(conversation=plan.conversation, text=sentence), DISPATCHER)]
    made = event.then(created, event.actor)
    return [made, timer_for(made), *(receipt if request.call else ())], sentence


def change(state: State, event: AnyEvent, request: events.JobChangeRequested) -> Decision:
    job = state.get(JOBS, request.job)
    if job is None or job.owner != request.owner:
        raise FleetError(f"You have no job {request.job[:40]}.", "unknown")
    match request.verb:
        case "pause":
            return record(event, job, events.JobPaused, None), f"{job.id} is paused."
        case "resume":
            due = _due_on_resuming(job, event.time)
            return record(
                event, job, events.JobResumed, due
            ), f"{job.id} next runs on {spoken(due, job.plan.timezone)}."
        case "run":
            if job.running:
                raise FleetError(f"{job.id} is running now, and runs never overlap.", "conflict")
            if reason := runs.lost_access(state, current_charter(state), job.owner, job.plan.agent):
                raise FleetError(f"{job.id} cannot run: {reason}", "forbidden")
            return runs.start(event, job, job.due, late_ms=0), f"{job.id} has been started."
        case "remove":
            if job.routine:
                raise FleetError(
                    f"{job.id} is a routine of the charter. Remove it there, or pause it.", "conflict"
                )
            return record(event, job, events.JobRemoved, None), f"{job.id} is removed."


def follow_charter(state: State, event: AnyEvent) -> list[Output]:
    wanted = _routines(current_charter(state))
    ids = (state.get(ROUTINES, "all") or {}).values()
    state.need(*((JOBS, each) for each in ids))
    outputs: list[Output] = []
    for job in filter(None, (state.get(JOBS, each) for each in ids)):
        if wanted.get(job.routine or "") == job.plan:
            del wanted[job.routine or ""]
        else:
            outputs += record(event, job, events.JobRemoved, None)
    for name, plan in wanted.items():
        created = _created(event, short_id("J", event.id + name, 10), OPERATOR, plan, name)
        made = event.then(created, DISPATCHER, audience=(f"department:{plan.agent}",))
        outputs += [made, timer_for(made)]
    return outputs


def _created(
    event: AnyEvent, job: str, owner: str, plan: Plan, routine: str | None = None
) -> events.JobCreated:
    schedule, due = first_run(plan.schedule, plan.timezone, event.time)
    if once := isinstance(schedule, Once):
        # "In an hour" means something else each time that it is read.
        plan = plan.model_copy(update={"schedule": runs.exact(due)})
    return events.JobCreated(owner=owner, job=job, due=due, plan=plan, once=once, routine=routine)


def _due_on_resuming(job: Job, now: int) -> int:
    """A one-off job whose time passed while it was paused runs now."""
    return job.due or runs.next_run(job, now, now) or now


def _routines(charter: Charter) -> dict[str, Plan]:
    first_agent = {charter.profile_of(agent): agent for agent in reversed(charter.agents)}
    return {
        f"{profile}/{name}": Plan(
            agent=agent,
            prompt=routine.prompt,
            schedule=routine.schedule,
            timezone=routine.timezone or charter.timezone,
            conversation=inbox_of(agent),
            setting=Setting(room=inbox_of(agent)),
            destination=_destination(charter, routine.to, agent),
        )
        for profile, agent in first_agent.items()
        for name, routine in charter.agents[agent].routines.items()
    }


def _destination(charter: Charter, to: str | None, agent: str) -> str | None:
    if to is None or to == agent:
        return None
    return inbox_of(to) if to in charter.departments else direct_line(to)
