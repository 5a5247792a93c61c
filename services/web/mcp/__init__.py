"""The MCP server, through which an outside agent works for a department."""

import asyncio
from importlib import import_module

from aiohttp import web

from services.web.gate import CALLER

_CLOSING = web.AppKey("mcp_closing", asyncio.Event)


def mount(app: web.Application) -> None:
    """Adds `/mcp`. It keeps no session, so there is no stream to GET and nothing to DELETE."""
    app[_CLOSING] = asyncio.Event()
    app.on_shutdown.append(_end_waits)
    app.router.add_post("/mcp", _answer)


async def _answer(request: web.Request) -> web.Response:
    # The SDK is slow to load: a fleet that never uses it does not pay, and other requests do not wait.
    server = await asyncio.to_thread(import_module, "services.web.mcp.server")
    response: web.Response = await server.answer(request, request[CALLER], request.app[_CLOSING])
    return response


async def _end_waits(app: web.Application) -> None:
    app[_CLOSING].set()
