"""A run: it starts once, on a trail of its own, and never overlaps the last."""

from datetime import UTC, datetime
from typing import Any, Literal

from bus.handlers import CancelTimer, Output, Timer
from bus.views import State
from schemas.charter import Charter
from schemas.envelope import AnyEvent, Event, short_id
from schemas.events import jobs as events
from schemas.events.jobs import RUN_TRAIL, JobDecided, JobFellDue
from schemas.events.messages import NoticePosted
from schemas.events.turns import PASS, AgentReplied, ReportTo, TurnReported, TurnRequested, dialogue_of
from schemas.schedules import parse_schedule, spoken
from schemas.wiring import CRON
from services.views.access import readers_of
from services.views.charters import current_charter
from services.views.guests import is_admitted
from services.views.jobs import JOBS, Job

DISPATCHER = "worker:cron"
LATE_MS = 60_000
FAILURES = 3


def fell_due(state: State, event: AnyEvent, data: JobFellDue) -> list[Output]:
    job = state.get(JOBS, data.job)
    if job is None or job.due != data.due:
        return []
    if not data.seen:
        # Any worker fires timers, so this may have waited long. A fresh event tells the time.
        return [event.then(data.model_copy(update={"seen": True}), DISPATCHER)]
    if reason := lost_access(state, current_charter(state), job.owner, job.plan.agent):
        return _pause(event, job, reason)
    due = next_run(job, max(event.time, data.due), data.due)
    if job.running:
        return record(event, job, events.RunSkipped, due)
    return start(event, job, due, late_ms=max(0, event.time - data.due))


def start(event: AnyEvent, job: Job, due: int | None, late_ms: int) -> list[Output]:
    # The trail of a due time is the same after a restore, so a run that is done again is known as that run.
    source = event.trail if isinstance(event.data, JobFellDue) else event.id
    plan, trail = job.plan, short_id(RUN_TRAIL, source, 20)
    kind, duty = (
        ("check", "Report what you find.")
        if job.once
        else ("routine", f"With nothing to say, answer exactly {PASS}.")
    )
    late = (
        f"It is late: it was due on {spoken(event.time - late_ms, plan.timezone)}."
        if late_ms > LATE_MS
        else ""
    )
    turn = TurnRequested(
        dialogue=dialogue_of(plan.agent, plan.conversation),
        occasion="check" if job.once else "routine",
        text=" ".join(filter(None, [f"It is time for the scheduled {kind} {job.id}.", late, duty]))
        + f"\n{plan.prompt}",
        setting=plan.setting,
        report_to=ReportTo(queue=CRON, key=job.owner, about=job.id),
    )
    notice = [NoticePosted(conversation=plan.conversation, text=f"{job.id} runs now. {late}")] if late else []
    started = events.RunStarted(owner=job.owner, job=job.id, due=due, at=event.time, late_ms=late_ms)
    first = _event(event, job, started, trail)
    return [first, timer_for(first), *(_event(event, job, data, trail) for data in (*notice, turn))]


def ended(state: State, event: AnyEvent, report: TurnReported) -> list[Output]:
    job = state.get(JOBS, report.to.about)
    if job is None or job.running != event.trail:
        return []
    outcome = _outcome(report)
    outputs: list[Output] = [
        event.then(events.RunEnded(owner=job.owner, job=job.id, due=job.due, outcome=outcome), DISPATCHER)
    ]
    if outcome == "reported" and (to := job.plan.destination):
        text = f"From a schedule of {current_charter(state).name_of(job.owner)}:\n{report.text}"
        copy = AgentReplied(conversation=to, text=text)
        outputs.append(event.then(copy, f"agent:{job.plan.agent}", audience=readers_of(to)))
    if outcome == "failed":
        outputs.append(_notice(event, job, f"The scheduled job {job.id} failed."))
    if job.once and job.due is None and not job.paused:
        outputs += record(event, job, events.JobRemoved, None)
    elif outcome == "failed" and job.failures + 1 >= FAILURES and not job.paused:
        outputs += _pause(event, job, f"it failed {FAILURES} times in a row.")
    return outputs


def lost_access(state: State, charter: Charter, owner: str, agent: str) -> str | None:
    if agent not in charter.agents:
        return f"'{agent}' has no agent."
    if not (is_admitted(state, charter, owner) and charter.may_use(owner, charter.profile_of(agent))):
        return f"{charter.name_of(owner)} may not use {charter.name_of(f'agent:{agent}')}."
    return None


def next_run(job: Job, now: int, anchor: int) -> int | None:
    return parse_schedule(job.plan.schedule, job.plan.timezone, now).after(now, anchor)


def exact(stamp: int) -> str:
    return datetime.fromtimestamp(stamp / 1000, UTC).isoformat(timespec="milliseconds")


def record(event: AnyEvent, job: Job, kind: type[JobDecided], due: int | None, **more: Any) -> list[Output]:
    decided = _event(event, job, kind(owner=job.owner, job=job.id, due=due, **more), job.trail)
    return [decided, timer_for(decided)]


def timer_for(decided: Event[JobDecided]) -> Output:
    data, name = decided.data, f"job:{decided.data.job}"
    if data.due is None:
        return CancelTimer(name)
    due = JobFellDue(owner=data.owner, job=data.job, due=data.due)
    # On a trail of its own, or a job's first trail would grow with every run.
    own = short_id("T", f"{data.job}{data.due}", 20)
    return Timer(name, data.due, Event(due, own, DISPATCHER, data.owner, decided.audience))


def _outcome(report: TurnReported) -> Literal["reported", "silent", "failed", "stopped"]:
    if report.ending == "answered":
        return "reported" if report.text else "silent"
    return "stopped" if report.ending == "stopped" else "failed"


def _pause(event: AnyEvent, job: Job, why: str) -> list[Output]:
    return [
        *record(event, job, events.JobPaused, None, why=why),
        _notice(event, job, f"{job.id} is paused: {why}"),
    ]


def _notice(event: AnyEvent, job: Job, text: str) -> AnyEvent:
    return _event(event, job, NoticePosted(conversation=job.plan.conversation, text=text), event.trail)


def _event(cause: AnyEvent, job: Job, data: Any, trail: str) -> Event[Any]:
    """It is for the job's owner, whoever set it off."""
    via = cause.trail if cause.trail != trail and isinstance(data, JobDecided) else None
    return Event(data, trail, DISPATCHER, job.owner, job.audience, cause.id, via)
