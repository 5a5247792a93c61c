from pathlib import Path
from typing import Annotated

import typer

from schemas.charter_file import CharterError, load_charter
from services.cli.setup.example import example_charter, write_example
from services.cli.site import Site
from services.cli.terminal import Json, command, say, show, warn

File = Annotated[Path | None, typer.Argument(help="The charter; by default FLEETBUS_FLEET or ./fleet.yaml.")]
WhatIf = Annotated[bool, typer.Option("--what-if", help="Show which past requests this charter would move.")]


@command
async def example(
    folder: Annotated[Path | None, typer.Argument(help="Write it there, with its profiles.")] = None,
) -> None:
    if folder is None:
        say(example_charter().read_text(encoding="utf-8").rstrip())
    else:
        say(f"Wrote {write_example(folder)} and its profiles. In that folder, run: fleetbus up")


@command
async def check(file: File = None, what_if: WhatIf = False, as_json: Json = False) -> None:
    from services.cli.explaining import routing

    site = Site.load(file)
    file = file or site.settings.fleet
    try:
        charter = load_charter(file)
    except CharterError as error:
        if as_json:
            mistakes = [{"file": str(file), "line": line, "message": text} for line, text in error.mistakes]
            show({"ok": False, "errors": mistakes}, as_json, "")
        raise
    warnings = [
        f"{variable} is not set, so the webhook of '{name}' waits for it."
        for name, department in charter.departments.items()
        if (variable := department.notification_webhook_env) and variable not in site.environment
    ]
    warnings += [
        f"{variable} is not set, so the agent of '{name}' cannot answer."
        for name, profile in charter.agents.items()
        if (variable := profile.key_variable) and variable not in site.environment
    ]
    warnings += routing.charter_warnings(site, charter)
    for warning in warnings:
        warn(f"Note: {warning}")
    summary = {
        "ok": True,
        "version": charter.version,
        "departments": list(charter.departments),
        "warnings": warnings,
    }
    text = f"{file} is valid. Departments: {', '.join(charter.departments)}."
    if what_if:
        summary["what_if"], moves = await routing.what_if(Site.load(), charter)
        text += f"\n{moves}"
    show(summary, as_json, text)


@command
async def apply(file: File = None, as_json: Json = False) -> None:
    from services.cli.running.publishing import publish_charter

    site = Site.load(file)
    charter = load_charter(site.settings.fleet)
    async with site.bus() as bus:
        changed = await publish_charter(bus, charter)
    text = f"Charter {charter.version} is {'now' if changed else 'already'} in force."
    show({"version": charter.version, "changed": changed}, as_json, text)
