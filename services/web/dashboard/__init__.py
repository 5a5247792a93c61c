"""The dashboard. Its pages read through the desk, and its forms post to the API."""

from aiohttp import web

from services.web.dashboard import agents, entrance, overview, rendering, work


def mount(app: web.Application) -> None:
    for module in (entrance, overview, work, agents):
        app.add_routes(module.routes)
    # Before the token is checked, so that a refusal is a page too.
    app.middlewares.insert(1, rendering.refusals)
