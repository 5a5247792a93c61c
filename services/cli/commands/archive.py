from typing import Annotated

import typer

from bus.archive import files
from bus.archive.access import require
from bus.core import Bus
from schemas.errors import FleetError
from schemas.sections import milliseconds
from services.cli.records.keeper import Policy, archive_older
from services.cli.running.embedded import redis_for_a_while
from services.cli.site import Site
from services.cli.terminal import Json, command, show

archive = typer.Typer()


@archive.command(help="Say how much is archived, where, and when more will be.")
@command
async def status(as_json: Json = False) -> None:
    async with redis_for_a_while(site := Site.load()), site.bus() as bus:
        await _show_status(bus, as_json)


@archive.command(help="Archive now.")
@command
async def run(
    older_than: Annotated[str | None, typer.Option(metavar="AGE", help="Such as 7d; 0 takes all.")] = None,
    as_json: Json = False,
) -> None:
    async with redis_for_a_while(site := Site.load()), site.bus() as bus:
        age = older_than or (await Policy.of(bus)).after
        moved = await archive_older(bus, 0 if age == "0" else _age(age, "--older-than"))
    show({"events": moved}, as_json, f"Archived {moved:,} events.")


@archive.command("set", help="Say when history leaves Redis.")
@command
async def set_policy(
    after: Annotated[str | None, typer.Option(metavar="AGE", help="At this age, such as 90d.")] = None,
    memory_mb: Annotated[int | None, typer.Option(min=1, help="Sooner, once Redis uses this much.")] = None,
    as_json: Json = False,
) -> None:
    if after:
        _age(after, "--after")
    async with redis_for_a_while(site := Site.load()), site.bus() as bus:
        policy = await Policy.of(bus)
        await Policy(after=after or policy.after, memory_mb=memory_mb or policy.memory_mb).save(bus)
        await _show_status(bus, as_json)


@archive.command(help="Check every file against its checksum.")
@command
async def verify(as_json: Json = False) -> None:
    async with redis_for_a_while(site := Site.load()), site.bus() as bus, bus.archive.held() as catalog:
        sealed = catalog.files() if catalog else []
        for file in sealed:
            files.check(file)
        if catalog:
            require(catalog, await bus.archive.extent())
            if catalog.db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise FleetError(f"{catalog.path} is damaged. Delete it, and run: fleetbus replay --rebuild")
    show(
        {"ok": True, "files": len(sealed)}, as_json, f"The archive is sound. Files checked: {len(sealed):,}."
    )


def _age(text: str, option: str) -> int:
    try:
        return milliseconds(text)
    except ValueError as error:
        raise typer.BadParameter(f"{option} {error}.") from None


async def _show_status(bus: Bus, as_json: bool) -> None:
    extent, policy = await bus.archive.extent(), await Policy.of(bus)
    catalog, recent = bus.archive.local(extent), await bus.redis.xlen(bus.keys.log)
    folder = str(catalog.folder) if catalog else None
    where = folder or (f"archive/{extent.id}, on another machine" if extent.id else "the archive")
    text = (
        f"Events: {recent:,} in Redis, and {extent.events:,} in {where}.\n"
        f"Events move after {policy.after}, or once Redis uses {policy.memory_mb:,} MB or half of its limit."
    )
    show({"in_redis": recent, "archived": extent.events, "folder": folder, **dict(policy)}, as_json, text)
