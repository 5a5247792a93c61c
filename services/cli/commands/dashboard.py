from typing import Annotated

import typer

from schemas.charter import OPERATOR
from services.cli.site import Site
from services.cli.terminal import Json, command, show, warn
from services.desk import sign_in


@command
async def dashboard(
    person: Annotated[str, typer.Option(help="For this person of the charter.")] = OPERATOR,
    as_json: Json = False,
) -> None:
    site = Site.load()
    async with site.bus() as bus:
        link = await sign_in.link(bus, person.lower(), sign_in.address(site.settings))
    show({"link": link, "minutes": sign_in.LINK_MINUTES}, as_json, link)
    if not as_json:
        warn(f"It works once, within {sign_in.LINK_MINUTES} minutes.")
