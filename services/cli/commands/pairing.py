from typing import Annotated

import typer

from services.cli.site import calling_as
from services.cli.terminal import Json, command, show, table
from services.desk import pairing as pairings

pairing = typer.Typer()


@pairing.command("list", help="List the pending codes, and the people who were let in.")
@command
async def list_(as_json: Json = False) -> None:
    async with calling_as() as caller:
        found = await pairings.every(caller)
    show(found, as_json, table(found, ("id", "name", "status", "code", "expires"), "Nobody has asked."))


@pairing.command(help="Let in the person who was given this code.")
@command
async def approve(code: str, as_json: Json = False) -> None:
    async with calling_as() as caller:
        approved = await pairings.approve(caller, code)
    show(approved, as_json, f"{approved['name']} ({approved['id']}) may use the fleet.")


@pairing.command(help="Shut a paired person out, from their next message.")
@command
async def revoke(who: Annotated[str, typer.Argument(metavar="ID")], as_json: Json = False) -> None:
    async with calling_as() as caller:
        revoked = await pairings.revoke(caller, who)
    show(revoked, as_json, f"{revoked['name']} ({revoked['id']}) is no longer paired.")
