"""The MCP server."""

from aiohttp import web


def mount(app: web.Application) -> None:
    """Adds `/mcp`."""
