"""Tests of what the charter's `tools` name. They only read, though an MCP program is started."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial

from schemas.charter import Charter
from schemas.errors import FleetError, suggestion
from schemas.toolkits import YouTrack
from services.cli.setup.probes import checked
from services.cli.site import Site
from services.platforms.model import Check
from services.tools.kits.knowledge.folder import Folder
from services.tools.kits.knowledge.index import Index
from services.tools.kits.knowledge.vectors import Vectors
from services.tools.kits.youtrack.projects import chosen, described
from services.tools.kits.youtrack.rest import Rest
from services.tools.kits.youtrack.scope import visible_projects
from services.tools.masking import Mask


async def tool_checks(site: Site, charter: Charter) -> AsyncIterator[Check]:
    toolkits = charter.tools
    mask = Mask(site.environment.get(name, "") for name in toolkits.variables)
    if youtrack := toolkits.youtrack:
        async with aclosing(Rest(youtrack, site.environment, mask)) as rest:
            yield (sign_in := await checked("youtrack", _sign_in(rest)))
            for key in youtrack.projects if sign_in.ok else ():
                yield await checked(f"youtrack {key}", _project(rest, youtrack, key))
    if toolkits.knowledge and toolkits.knowledge.path:
        yield await checked("knowledge", _knowledge(site, toolkits.knowledge.path, mask))
    for name in toolkits.mcp:
        yield await checked(f"mcp {name}", _server(site, charter, name, mask))


async def _sign_in(rest: Rest) -> str:
    me = await rest.get("users/me", "login,guest")
    if me.get("guest"):
        raise FleetError(
            "YouTrack takes the fleet for a guest. A proxy must pass on the Authorization header."
        )
    return f"Signed in as {me['login']}."


async def _project(rest: Rest, settings: YouTrack, key: str) -> str:
    if (row := (await visible_projects(rest, [key])).get(key)) is None:
        raise FleetError(
            "The token's account sees no such project. Check its short name, or add the account."
        )
    project = await described(rest, row)
    if not project.fields:
        raise FleetError("The token's account may not read its fields. Let it read the project's settings.")
    for name, values in settings.defaults.get(key, {}).items():
        field = project.field(name)
        for value in filter(None, values) if field.choices else ():
            chosen(value, field.choices, field.name)
    return f"{project.name} has the fields {', '.join(field.name for field in project.fields)}."


async def _knowledge(site: Site, path: str, mask: Mask) -> str:
    index = Index(Vectors(site.settings))
    folder = Folder(site.settings.fleet.parent / path, index, mask)
    await asyncio.to_thread(folder.refresh)
    if folder.problems:
        raise FleetError(" ".join(folder.problems[:5]))
    return f"Pages in {path}: {len(index.pages):,}."


async def _server(site: Site, charter: Charter, name: str, mask: Mask) -> str:
    # The SDK is slow to load.
    from services.tools.kits.mcp.connection import tools_of
    from services.tools.kits.mcp.transports import transport

    server, folder = charter.tools.mcp[name], site.settings.fleet.parent
    tools = await tools_of(partial(transport, name, server, site.environment, folder, mask))
    names = [mask(tool.name) for tool in tools]
    if strays := set(server.without_approval) - {"*", *names}:
        stray = min(strays)
        raise FleetError(
            f"It has no tool '{stray}', which 'without_approval' names. {suggestion(stray, names)}"
        )
    return f"Its tools: {', '.join(names[:20]) or 'none'}{', and more' * (len(names) > 20)}."
