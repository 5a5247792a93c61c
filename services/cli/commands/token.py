from typing import Annotated

import typer

from schemas.events.operations import TokenKind
from services.cli.site import calling_as
from services.cli.terminal import Json, command, show, table, warn
from services.desk import tokens

token = typer.Typer()


@token.command(help="Create a token and print it. Only its digest is kept.")
@command
async def create(
    person: Annotated[str | None, typer.Option(help="For this person of the charter.")] = None,
    agent: Annotated[
        str | None, typer.Option(help="For this department's agent. It can never approve.")
    ] = None,
    metrics: Annotated[bool, typer.Option("--metrics", help="For /metrics alone.")] = False,
    as_json: Json = False,
) -> None:
    if [bool(person), bool(agent), metrics].count(True) != 1:
        raise typer.BadParameter("Give one of --person PERSON, --agent DEPARTMENT and --metrics.")
    kind: TokenKind = "person" if person else "agent" if agent else "metrics"
    async with calling_as() as caller:
        created = await tokens.create(caller, kind, person or agent)
    show(created, as_json, created["token"])
    if not as_json:
        warn(f"It is not shown again. To end it: fleetbus token revoke {created['id']}")


@token.command("list", help="List the tokens.")
@command
async def list_(as_json: Json = False) -> None:
    async with calling_as() as caller:
        found = await tokens.every(caller)
    show(found, as_json, table(found, ("id", "kind", "subject", "created"), "There are no tokens."))


@token.command(help="End a token at once.")
@command
async def revoke(name: Annotated[str, typer.Argument(metavar="ID")], as_json: Json = False) -> None:
    async with calling_as() as caller:
        revoked = await tokens.revoke(caller, name)
    show(revoked, as_json, f"Token {revoked['id']} is revoked.")
