from typing import Annotated

import typer

from bus import replay as replaying
from bus.codec import Stored
from bus.log import START, Log
from schemas.charter import OPERATOR
from schemas.errors import FleetError
from services.cli.explaining import tree
from services.cli.records.damage import warn_of
from services.cli.running.embedded import redis_for_a_while
from services.cli.site import Site, calling_as
from services.cli.terminal import As, Json, command, progress, say, show
from services.desk import trails


@command
async def trail(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="A handoff's, ticket's, message's or trail's id.")
    ],
    at: Annotated[str | None, typer.Option(metavar="EVENT", help="Stop at this event's id.")] = None,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    async with calling_as(person) as caller:
        found = await trails.read(caller, name, at)
    statuses = {
        each["data"]["handoff"]: each["data"]["status"]
        for each in found
        if each["type"].startswith("handoff.") and "status" in each["data"]
    }
    standing = [f"{handoff} is {status}." for handoff, status in statuses.items()]
    show({"events": found, "statuses": statuses}, as_json, "\n".join([tree.draw(found), *standing]))


@command
async def events(
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing events as they come.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many of the latest.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON list; with --follow, JSON Lines.")
    ] = False,
) -> None:
    async with Site.load().bus() as bus:
        log, last = bus.log, START
        limit = limit or (10 if follow else None)
        if limit and len(latest := await log.latest(limit + 1)) > limit:
            last = latest[0].id
        # A list is printed a line at a time, so that a long log takes no more memory than a short one.
        as_list, before = as_json and not follow, "["
        async for page in log.scan(last):
            for stored in page:
                print(before if as_list else "", end="")
                _print(log, stored, as_json)
                last, before = stored.id, ","
        if as_list:
            say("[]" if before == "[" else "]")
        if follow:
            async for stored in log.follow(last):
                _print(log, stored, as_json)


def _print(log: Log, stored: Stored, as_json: bool) -> None:
    event = trails.describe(log.decode(stored))
    show(event, as_json, "" if as_json else f"{event['id']}  {event['trail']}  {tree.summary(event)}")


@command
async def replay(
    verify: Annotated[bool, typer.Option("--verify", help="Check the views against the log.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Rebuild the views from the log.")] = False,
    as_json: Json = False,
) -> None:
    if verify == rebuild:
        raise typer.BadParameter("Give --verify or --rebuild.")
    async with redis_for_a_while(site := Site.load()), site.bus() as bus:
        size = await bus.log.size()
        with progress(f"Replaying {size:,} events", size) as advance:
            report = await (replaying.verify if verify else replaying.rebuild)(bus, advance)
    lines = [
        f"{'Rebuilt' if rebuild else 'Damaged'} view '{view}': {len(keys):,} of its keys, such as {keys[0]}"
        for view, keys in report.differing.items()
    ]
    agrees = rebuild or not report.differing
    lines += [f"The views agree with the log's {report.events:,} events."] if agrees else []
    warn_of(report.damaged)
    facts = {"ok": agrees, "events": report.events, "views": report.differing, "damaged": report.damaged}
    show(facts, as_json, "\n".join(lines))
    if not agrees:
        raise FleetError(
            f"The log disagrees with: {', '.join(report.differing)}. Run: fleetbus replay --rebuild"
        )
