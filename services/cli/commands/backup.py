from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from bus import backup as backups
from schemas.envelope import position
from schemas.errors import FleetError
from services.cli.records import erasure
from services.cli.records.damage import warn_of
from services.cli.running.embedded import redis_for_a_while
from services.cli.site import Site
from services.cli.terminal import Json, command, show
from services.desk.caller import iso


@command
async def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder.")],
    verify: Annotated[bool, typer.Option("--verify", help="Only check the backup that is there.")] = False,
    as_json: Json = False,
) -> None:
    if verify:
        return _show(backups.verify(folder), folder, as_json, f"{folder} is sound, with")
    async with redis_for_a_while(site := Site.load()), site.bus() as bus:
        if not await bus.log.size():
            raise FleetError("There is no fleet here to back up. Check FLEETBUS_HOME and FLEETBUS_REDIS_URL.")
        # A copy of a half-done erasure would keep the text, with no plan to finish it.
        await erasure.finish(bus)
        manifest = await backups.back_up(bus, folder.resolve())
    return _show(manifest, folder, as_json, f"Saved and checked {folder}, with")


@command
async def restore(
    folder: Annotated[Path, typer.Argument(help="A folder that `fleetbus backup` made.")],
    as_json: Json = False,
) -> None:
    async with redis_for_a_while(site := Site.load(), may_be_new=True), aclosing(site.unopened_bus()) as bus:
        manifest = await backups.restore(bus, folder)
    _show(manifest, folder, as_json, "Restored")


def _show(manifest: backups.Manifest, folder: Path, as_json: bool, opening: str) -> None:
    time = iso(position(manifest.last)[0])
    facts = {"folder": str(folder), "events": manifest.events, "last": manifest.last, "time": time}
    warn_of(manifest.damaged)
    show(
        facts | {"damaged": manifest.damaged}, as_json, f"{opening} {manifest.events:,} events, up to {time}."
    )
