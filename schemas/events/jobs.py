"""Scheduled work: one-off checks and routines."""

from typing import Literal

from schemas.envelope import Body, Value
from schemas.errors import Reason
from schemas.events.tools import Call
from schemas.events.turns import Setting

JobVerb = Literal["pause", "resume", "run", "remove"]

RUN_TRAIL = "R"
"""The letter that the trail of every run starts with."""


def job_id(typed: str) -> str:
    return f"J-{typed.strip().lower().removeprefix('j-')}"


class Plan(Value, frozen=True):
    """What a job does, when and for whom. All of it is settled when the job is made."""

    agent: str
    prompt: str
    schedule: str
    timezone: str
    conversation: str
    """Where it runs and reports."""
    setting: Setting = Setting()
    destination: str | None = None
    """Another conversation that gets its results too."""


class JobEvent(Body, frozen=True):
    owner: str
    """The person for whom it acts. One person's jobs share a key, so their budget cannot be raced."""


class JobRequested(JobEvent, frozen=True):
    type = "job.requested"
    starts_work = True
    plan: Plan
    call: Call | None = None


class JobChangeRequested(JobEvent, frozen=True):
    type = "job.change_requested"
    job: str
    verb: JobVerb
    call: Call | None = None


class JobFellDue(JobEvent, frozen=True):
    type = "job.fell_due"
    job: str
    due: int
    seen: bool = False


class JobRefused(JobEvent, frozen=True):
    type = "job.refused"
    reason: Reason
    sentence: str


class JobDecided(JobEvent, frozen=True):
    job: str
    due: int | None
    """Its next run, if it has one."""


class JobCreated(JobDecided, frozen=True):
    type = "job.created"
    plan: Plan
    once: bool
    routine: str | None = None
    """Its name, if the charter defines it."""


class JobPaused(JobDecided, frozen=True):
    type = "job.paused"
    why: str | None = None


class JobResumed(JobDecided, frozen=True):
    type = "job.resumed"


class JobRemoved(JobDecided, frozen=True):
    type = "job.removed"


class RunStarted(JobDecided, frozen=True):
    type = "job.run_started"
    at: int
    late_ms: int


class RunSkipped(JobDecided, frozen=True):
    """The last run had not ended."""

    type = "job.run_skipped"


class RunEnded(JobDecided, frozen=True):
    type = "job.run_ended"
    outcome: Literal["reported", "silent", "failed", "stopped"]
