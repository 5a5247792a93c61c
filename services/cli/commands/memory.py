from typing import Annotated

import typer

from schemas.charter import OPERATOR
from services.cli.site import calling_as
from services.cli.terminal import As, Json, command, show, table
from services.desk import memories

memory = typer.Typer()


@memory.command("list", help="List what agents remember.")
@command
async def list_(
    profile: Annotated[str | None, typer.Option("--profile", "-p", help="Only this profile's.")] = None,
    person: As = OPERATOR,
    as_json: Json = False,
) -> None:
    async with calling_as(person) as caller:
        found = await memories.every(caller, profile)
    show(found, as_json, table(found, ("id", "profile", "scope", "text"), "Nothing is remembered."))


@memory.command(help="Remove one memory.")
@command
async def forget(
    name: Annotated[str, typer.Argument(metavar="ID")], person: As = OPERATOR, as_json: Json = False
) -> None:
    async with calling_as(person) as caller:
        gone = await memories.forget(caller, name)
    show(gone, as_json, f"{gone['id']} is forgotten.")
