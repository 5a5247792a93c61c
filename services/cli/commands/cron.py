import time
from datetime import datetime
from typing import Annotated, Any

import typer

from schemas.charter import OPERATOR
from schemas.errors import FleetError
from schemas.events.jobs import JobVerb
from schemas.schedules import first_run, local, time_zone
from services.cli.site import calling_as
from services.cli.terminal import As, Json, Once, command, show, table
from services.desk import jobs
from services.desk.requests import NewJob

cron = typer.Typer()

Schedule = Annotated[str, typer.Argument(help="A cron expression, `every 10m`, `in 5s`, or a date and time.")]

_VERBS: dict[JobVerb, str] = {
    "pause": "Stop a job from running until it is resumed.",
    "resume": "Let a paused job run again.",
    "run": "Run a job now.",
    "remove": "Remove a job.",
}


@cron.command("list", help="List the jobs, newest first.")
@command
async def list_(
    limit: Annotated[int, typer.Option(min=1, help="For each owner.")] = 200,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    async with calling_as(person) as caller:
        found = await jobs.every(caller, limit)
    rows = [job | {"prompt": job["prompt"][:50]} for job in found]
    columns = ("id", "profile", "owner", "schedule", "status", "next_run", "last_outcome", "prompt")
    show(found, as_json, table(rows, columns, "There are no jobs."))


@cron.command(help="Schedule a prompt for an agent. Its results go to your main chat with it.")
@command
async def add(
    schedule: Schedule,
    prompt: Annotated[str, typer.Argument(help="What the agent is to do.")],
    profile: Annotated[str, typer.Option("--profile", "-p", help="The agent.")],
    to: Annotated[str | None, typer.Option(help="A department or person who gets the results too.")] = None,
    timezone: Annotated[str | None, typer.Option(help="By default, the person's or the company's.")] = None,
    once: Once = None,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    fields = {"schedule": schedule, "prompt": prompt, "profile": profile, "to": to, "timezone": timezone}
    new = NewJob.of(fields | {"id": once})
    async with calling_as(person) as caller:
        _report(await jobs.add(caller, new), as_json)


@cron.command(help="Print a schedule's next runs, with no running fleet.")
@command
async def preview(
    schedule: Schedule,
    timezone: str = "UTC",
    after: Annotated[str | None, typer.Option(metavar="ISO", help="By default, now.")] = None,
    count: Annotated[int, typer.Option(min=1, max=10_000)] = 5,
    as_json: Json = False,
) -> None:
    zone, start = time_zone(timezone), _instant(after, timezone) if after else round(time.time()) * 1000
    parsed, first = first_run(schedule, timezone, start)
    runs = [first]
    while len(runs) < count and (due := parsed.after(runs[-1], start)):
        runs.append(due)
    times = [local(run, zone).isoformat(timespec="seconds") for run in runs]
    show(times, as_json, "\n".join(times))


def _instant(written: str, timezone: str) -> int:
    try:
        moment = datetime.fromisoformat(written.strip().upper())
    except ValueError:
        raise FleetError("--after must be a time such as 2027-03-01T10:00:00+01:00.") from None
    return round(moment.replace(tzinfo=moment.tzinfo or time_zone(timezone)).timestamp() * 1000)


def _report(job: dict[str, Any], as_json: bool) -> None:
    next_run = f" Its next run is at {job['next_run']}." if job["next_run"] else ""
    show(job, as_json, f"{job['id']} is {job['status']}.{next_run}")


def _add_verb(verb: JobVerb, summary: str) -> None:
    @cron.command(verb, help=summary)
    @command
    async def change(
        job: Annotated[str, typer.Argument(metavar="ID")],
        once: Once = None,
        person: As = OPERATOR,
        as_json: Json = False,
    ) -> None:
        async with calling_as(person) as caller:
            _report(await jobs.change(caller, job, verb, once or ""), as_json)


for _verb, _summary in _VERBS.items():
    _add_verb(_verb, _summary)
