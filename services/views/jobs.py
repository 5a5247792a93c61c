"""The scheduled jobs."""

from dataclasses import dataclass, replace
from typing import Self

from bus.views import Index, State, Table, View
from schemas.envelope import Event
from schemas.events import jobs as events
from schemas.events.jobs import JobDecided, Plan


@dataclass(frozen=True, kw_only=True)
class Job:
    id: str
    owner: str
    plan: Plan
    once: bool
    trail: str
    audience: tuple[str, ...]
    due: int | None
    routine: str | None = None
    paused: bool = False
    running: str | None = None
    """The trail of the run under way."""
    failures: int = 0
    last_run: int | None = None
    last_trail: str | None = None
    last_outcome: str | None = None

    @classmethod
    def of(cls, created: events.JobCreated, trail: str, audience: tuple[str, ...]) -> Self:
        return cls(
            id=created.job,
            owner=created.owner,
            trail=trail,
            audience=audience,
            plan=created.plan,
            once=created.once,
            routine=created.routine,
            due=created.due,
        )


@dataclass(frozen=True)
class Ledger:
    made: int = 0
    kept: int = 0


JOBS = Table("jobs", Job)
LEDGERS = Table("jobs:owners", Ledger)
ROUTINES = Table("jobs:routines", dict[str, str])
"""Under `all`, the job of each routine in the charter."""


def jobs_of(owner: str) -> Index:
    return Index(f"jobs:of:{owner}")


def _evolve(state: State, event: Event[JobDecided]) -> None:
    data = event.data
    if isinstance(data, events.JobCreated):
        _file(state, Job.of(data, event.trail, event.audience), kept=True)
    elif (found := state.get(JOBS, data.job)) and isinstance(data, events.JobRemoved):
        _file(state, found, kept=False)
    elif found:
        state.put(JOBS, data.job, _changed(replace(found, due=data.due), event))


VIEW = View((JobDecided,), _evolve)


def _changed(job: Job, event: Event[JobDecided]) -> Job:
    match data := event.data:
        case events.JobPaused():
            return replace(job, paused=True)
        case events.JobResumed():
            return replace(job, paused=False, failures=0)
        case events.RunStarted():
            return replace(job, running=event.trail, last_run=data.at, last_trail=event.trail)
        case events.RunEnded():
            failures = job.failures + 1 if data.outcome == "failed" else 0
            return replace(job, running=None, failures=failures, last_outcome=data.outcome)
        case _:
            return job


def _file(state: State, job: Job, *, kept: bool) -> None:
    ledger = state.get(LEDGERS, job.owner) or Ledger()
    state.put(LEDGERS, job.owner, Ledger(ledger.made + kept, ledger.kept + (1 if kept else -1)))
    state.put(JOBS, job.id, job if kept else None)
    state.put(jobs_of(job.owner), job.id, ledger.made + 1 if kept else None)
    if job.routine:
        others = {name: each for name, each in (state.get(ROUTINES, "all") or {}).items() if each != job.id}
        state.put(ROUTINES, "all", others | ({job.routine: job.id} if kept else {}))
