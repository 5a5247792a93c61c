from pathlib import Path
from textwrap import indent
from typing import Annotated, Any

import typer

from schemas.charter import OPERATOR
from schemas.charter_file import load_charter
from services.cli.site import Site
from services.cli.terminal import Json, command, show, table
from services.profiles import catalog, making
from services.views.access import Viewer

profile = typer.Typer()

Existing = Annotated[str, typer.Argument(metavar="PROFILE", help="A profile, or its department.")]
New = Annotated[str, typer.Argument(metavar="NAME", help="The new profile's name.")]


@profile.command("list", help="List the profiles in the charter's file.")
@command
async def list_(as_json: Json = False) -> None:
    found = catalog.every(_operator()[0])
    rows = [each | {"departments": ", ".join(each["departments"])} for each in found]
    show(found, as_json, table(rows, ("profile", "name", "departments", "status", "model"), ""))


@profile.command("show", help="Show a profile's settings, skills and SOUL.md.")
@command
async def show_(name: Existing, as_json: Json = False) -> None:
    found = catalog.describe(*_operator(), name)
    facts = {key: found[key] for key in ("profile", "status", "departments", "folder", "key_variable")}
    lines = [f"{key}: {_inline(value)}" for key, value in (facts | found["settings"]).items() if value]
    if found["skills"]:
        lines += ["", "Skills:", *(f"  {each['name']}: {each['description']}" for each in found["skills"])]
    if found["soul"]:
        lines += ["", "SOUL.md:", indent(found["soul"], "  ")]
    show(found, as_json, "\n".join(lines))


@profile.command(help="Add a profile to the charter, with a folder to edit.")
@command
async def create(
    name: New,
    model: Annotated[str | None, typer.Option(help="PROVIDER:NAME, or the name at --base-url.")] = None,
    base_url: Annotated[str | None, typer.Option(help="An OpenAI-compatible server.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds its key.")] = None,
    display_name: Annotated[str | None, typer.Option(help="What people call it.")] = None,
    emoji: str | None = None,
    color: Annotated[str | None, typer.Option(help="Such as '#2f6fde'.")] = None,
    as_json: Json = False,
) -> None:
    looks = {"name": display_name, "emoji": emoji, "color": color}
    settings = looks | {"model": model, "base_url": base_url, "api_key_env": api_key_env}
    made = making.create(*_operator(), name, settings)
    show(made, as_json, _next_steps(made))


@profile.command(help="Copy a profile's settings, SOUL.md and skills, but no key, memory or routine.")
@command
async def clone(source: Existing, name: New, as_json: Json = False) -> None:
    made = making.clone(*_operator(), source, name)
    show(made, as_json, _next_steps(made))


@profile.command("import", help="Take over a Hermes Agent profile, without its secrets.")
@command
async def import_(
    folder: Annotated[Path, typer.Argument(help="~/.hermes, or a folder in its profiles/.")],
    name: Annotated[
        str | None, typer.Option(help="The new profile's name; by default, the folder's.")
    ] = None,
    person: Annotated[str, typer.Option(help="The person of the charter whom USER.md describes.")] = OPERATOR,
    as_json: Json = False,
) -> None:
    from services.cli.hermes.importing import import_profile

    folder = folder.expanduser().resolve()
    made = await import_profile(Site.load(), folder, name or folder.name.lstrip("."), person.lower())
    routines = len(made["settings"].get("routines", ()))
    counts = f"Skills: {len(made['skills'])}. Memories: {made['memories']}. Routines: {routines}."
    left = [f"  - {sentence}" for sentence in made["not_taken"]]
    show(made, as_json, "\n".join([_next_steps(made), counts, "Not taken:", *left]))


def _operator() -> tuple[Viewer, Path]:
    file = Site.load().settings.fleet
    return Viewer(OPERATOR, load_charter(file)), file


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_inline(each)}" for key, each in value.items()) + "}"
    return ", ".join(value) if isinstance(value, list) else str(value)


def _next_steps(made: dict[str, Any]) -> str:
    lines = [f"Added '{made['profile']}' to the charter. Its SOUL.md and skills go in {made['folder']}."]
    if made["key_variable"]:
        lines.append(f"It reads its key from {made['key_variable']}, which can be set in .env.")
    talk = f"Talk with it: fleetbus chat -p {made['profile']}"
    return "\n".join(
        [*lines, talk if made["model"] else "Give it a 'model' in the charter to make it an agent."]
    )
