"""Fills the toolbox, from the worker's own charter file and its own variables.

A kit is imported only if the charter has it, so that a process pays only for the libraries that it uses.
"""

from contextlib import aclosing
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from bus.handlers import Worker
from schemas.charter_file import load_charter
from schemas.settings import Settings
from schemas.toolkits import OWN_KITS, Toolkits
from services.hosting import Host
from services.tools.masking import Mask
from services.tools.toolbox import Toolbox
from services.tools.worker import worker

if TYPE_CHECKING:
    from services.tools.kits.knowledge.library import Library
    from services.tools.kits.youtrack.rest import Rest


async def make(host: Host) -> list[Worker]:
    bus, settings, environment, resources = host.bus, host.settings, host.environment, host.resources
    toolkits, toolbox, rest = load_charter(settings.fleet).tools, Toolbox(bus), None
    mask = Mask(environment.get(name, "") for name in (*toolkits.variables, "FLEETBUS_REDIS_URL"))
    for kit, tools in OWN_KITS.items():
        await toolbox.offer(kit, (resolve_name(f"services.tools.kits.{each}") for each in tools))
    if toolkits.youtrack:
        from services.tools.kits.youtrack.reading import Reading
        from services.tools.kits.youtrack.rest import Rest
        from services.tools.kits.youtrack.writing import Writing

        rest = await resources.enter_async_context(aclosing(Rest(toolkits.youtrack, environment, mask)))
        await toolbox.offer("youtrack", (*Reading(rest).tools(), *Writing(rest).tools()))
    if toolkits.knowledge:
        library = _library(toolkits, settings, rest, mask)
        await resources.enter_async_context(library.watching())
        await toolbox.offer("knowledge", library.tools())
    for name, entry in toolkits.mcp.items():
        from services.tools.kits.mcp.server import Server

        server = Server(name, entry, environment, settings.fleet.parent, toolbox, mask)
        await resources.enter_async_context(server.connection.kept())
    return [worker(bus, toolbox, toolkits, mask)]


def _library(toolkits: Toolkits, settings: Settings, rest: "Rest | None", mask: Mask) -> "Library":
    from services.tools.kits.knowledge.articles import Articles
    from services.tools.kits.knowledge.folder import Folder
    from services.tools.kits.knowledge.index import Index
    from services.tools.kits.knowledge.library import Library
    from services.tools.kits.knowledge.vectors import Vectors

    index, path = Index(Vectors(settings)), toolkits.knowledge and toolkits.knowledge.path
    folder = Folder(settings.fleet.parent / path, index, mask) if path else None
    return Library(
        index, folder, Articles(rest, toolkits.youtrack, index) if rest and toolkits.youtrack else None
    )
