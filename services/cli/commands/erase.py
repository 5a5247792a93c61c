import sys
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Annotated

import typer

from schemas.charter import OPERATOR
from schemas.errors import FleetError
from services.cli.records import erasure
from services.cli.records.redaction import Plan
from services.cli.running.embedded import redis_for_a_while
from services.cli.site import Site
from services.cli.terminal import Json, command, show, warn
from services.desk.caller import Caller
from services.signals import interruptible

erase = typer.Typer()

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")]


@erase.command(help="Erase a message, what followed from it, and quotations of it.")
@command
async def message(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="An event's, message's, trail's or handoff's id.")
    ],
    word: Annotated[
        list[str] | None, typer.Option(help="Also erase this wherever it is; - reads it from standard input.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    words = [sys.stdin.readline() if each == "-" else each for each in word or ()]
    await _erase(lambda caller: erasure.of_message(caller, name, words), yes, dry_run, as_json)


@erase.command(help="Erase all that a person wrote, and what followed from it.")
@command
async def person(
    name: Annotated[str, typer.Argument(metavar="PERSON", help="Their id, as trails show it.")],
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    await _erase(lambda caller: erasure.of_person(caller, name), yes, dry_run, as_json)


@erase.command(help="Finish any erasure that was cut short.")
@command
async def finish(as_json: Json = False) -> None:
    async with redis_for_a_while(site := Site.load()), site.bus() as bus:
        count = await erasure.finish(bus)
    show({"finished": count}, as_json, f"Finished {count} erasures." if count else "None was unfinished.")


async def _erase(
    planner: Callable[[Caller], Awaitable[Plan]], yes: bool, dry_run: bool, as_json: bool
) -> None:
    async with redis_for_a_while(site := Site.load()), site.bus() as bus:
        plan = await planner(await Caller.of(bus, OPERATOR))
        if dry_run or not yes:
            found = await erasure.preview(bus, plan)
            if dry_run:
                return show(asdict(found), as_json, f"This would erase {_extent(found)}.")
            _confirm(f"This erases {_extent(found)}, and cannot be undone.")
        done = await erasure.erase(bus, plan)
    lines = [f"Erased {_extent(done)}."]
    if done.unchangeable:
        lines.append(f"Some of it names something, and stays in: {', '.join(done.unchangeable[:10])}")
    if not done.is_settled:
        lines.append(
            "Work that may have read it is still under way. Once that ends, run this again with --word."
        )
    if not done.is_off_disk:
        lines.append("Redis did not rewrite an append-only file, so its own files may still hold the text.")
    lines.append(
        "Backups, Redis's snapshots and replicas' files, chat servers and providers keep their copies."
    )
    return show(asdict(done), as_json, "\n".join(lines))


def _extent(erased: erasure.Erased) -> str:
    return f"the text of {erased.emptied:,} events, and quotations of it in {erased.quoting:,} more"


def _confirm(warning: str) -> None:
    warn(warning)
    with interruptible():
        if not (sys.stdin.isatty() and typer.confirm("Go on?", err=True)):
            raise FleetError("Nothing was erased. To go on without being asked, add --yes.")
