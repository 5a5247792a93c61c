import re
import shlex
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from schemas.charter_file import load_charter
from schemas.errors import FleetError
from services.cli.commands.charter import File
from services.cli.deployment.folder import Deployment, write
from services.cli.site import Site
from services.cli.terminal import Json, command, show, warn


@command
async def deploy(
    file: File = None,
    into: Annotated[Path, typer.Option(help="The folder to write.")] = Path("deployment"),
    image: Annotated[str, typer.Option(help="The image built from deploy/Dockerfile.")] = (
        f"fleetbus:{version('fleetbus')}"
    ),
    name: Annotated[str, typer.Option(help="The compose project and the Kubernetes namespace.")] = "fleetbus",
    as_json: Json = False,
) -> None:
    if not re.fullmatch("[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise typer.BadParameter("--name must be up to 63 of a-z, 0-9 and -, with a letter first.")
    if not re.fullmatch(r"\w[\w.:/@-]*", image):
        raise typer.BadParameter("--image must be an image's name, such as acme/fleetbus:1.")
    site = Site.load(file)
    try:
        deployment = write(site, load_charter(site.settings.fleet), into.resolve(), name, image)
    except OSError as error:
        raise FleetError(f"{error.filename} cannot be used: {error.strerror}.") from None
    warnings, names = _warnings(deployment, into), [unit.name for unit in deployment.units]
    for warning in warnings:
        warn(f"Note: {warning}")
    lines = [
        f"Wrote {into}, for: {', '.join(names)}. It holds secrets. Start it with one of:",
        f"  docker compose --project-directory {shlex.quote(str(into))} up --detach --remove-orphans",
        f"  kubectl apply --server-side --kustomize {shlex.quote(str(into))}",
    ]
    show({"folder": str(into), "workers": names, "warnings": warnings}, as_json, "\n".join(lines))


def _warnings(deployment: Deployment, into: Path) -> list[str]:
    warnings = [
        f"{variable} is not set, so {unit.name} goes without it."
        for unit in deployment.units
        for variable, value in unit.variables.items()
        if not value and not variable.startswith("FLEETBUS_")
    ]
    if not deployment.files_fit:
        warnings.append(
            "No Secret can hold the fleet's files: they pass 1 MiB, or a name has '='. "
            f"For Kubernetes, copy {into / 'fleet'} to a volume claim named 'files'."
        )
    return warnings
