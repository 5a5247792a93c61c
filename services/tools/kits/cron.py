"""Scheduling. A job acts for the person who asked for it, and only they can change it here."""

from typing import Literal

from pydantic import Field

from schemas import limits
from schemas.envelope import Body
from schemas.errors import FleetError
from schemas.events.jobs import JobChangeRequested, JobRequested, Plan, job_id
from schemas.events.messages import direct_line
from schemas.schedules import spoken
from services.desk import jobs
from services.tools.tool import Approvers, Arguments, Context, tool


class NewJob(Arguments, frozen=True):
    schedule: str = Field(
        max_length=200,
        description="In the person's own time zone: '2027-03-01 10:00', 'tomorrow 10:00', 'in 2h', "
        "'every 30m', or a cron expression.",
    )
    prompt: str = Field(
        min_length=1, max_length=limits.TEXT_CHARS, description="Your full instructions for then."
    )
    also_to: str = Field(
        "", description="A department or person who gets the result too. It always comes back here."
    )


class JobChange(Arguments, frozen=True):
    job_id: str
    action: Literal["pause", "resume", "run", "remove"]


def _approvers(context: Context, job: NewJob) -> Approvers | None:
    """Its results may hold anything from this conversation."""
    goes_to = jobs.destination(context.charter, job.also_to)
    return "asker" if goes_to not in (None, direct_line(_owner(context))) else None


@tool("records", approvers=_approvers)
async def schedule_job(context: Context, job: NewJob) -> Body:
    """Schedule work for yourself: a check at one time, or a routine that repeats."""
    owner = _owner(context)
    plan = Plan(
        agent=context.agent,
        prompt=job.prompt,
        schedule=job.schedule,
        timezone=context.charter.timezone_of(owner),
        conversation=context.conversation,
        setting=context.event.data.setting,
        destination=jobs.destination(context.charter, job.also_to),
    )
    return JobRequested(owner=owner, plan=plan, call=context.call)


@tool("reads")
async def list_jobs(context: Context, _: Arguments) -> str:
    """List the jobs that this person has scheduled with you."""
    is_private = context.event.data.setting.room is None
    lines = [
        f"{job.id}, next run {spoken(job.due, job.plan.timezone) if job.due else 'none'}: "
        f"{job.plan.prompt[:300]} ({job.plan.schedule})"
        for job in await jobs.owned_by(context.bus, context.person or "", limits.JOBS)
        if job.plan.agent == context.agent and (is_private or job.plan.conversation == context.conversation)
    ]
    return "\n".join(lines) or "There are none."


@tool("records")
async def change_job(context: Context, change: JobChange) -> Body:
    """Pause, resume, run or remove one of this person's jobs."""
    return JobChangeRequested(
        owner=_owner(context), job=job_id(change.job_id), verb=change.action, call=context.call
    )


def _owner(context: Context) -> str:
    if context.person is None or not context.event.data.is_persons_wish:
        raise FleetError(
            "Jobs are made and changed only at a person's own word, never by a job or a handoff."
        )
    return context.person
