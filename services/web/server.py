"""Listens for HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from bus.core import Bus
from schemas import limits
from schemas.errors import cannot_listen
from services.desk.changes import Changes
from services.desk.tokens import digest
from services.web import api, dashboard, gate, management, mcp, monitoring, streams
from services.web.rates import Rates


def application(
    bus: Bus, operator_token: str, needs: tuple[str, ...], *, with_api: bool, charter_file: Path | None = None
) -> web.Application:
    """Profiles can be read and made only beside a `charter_file`."""
    app = web.Application(
        middlewares=[gate.errors, gate.authentication, gate.rate_limit], client_max_size=limits.REQUEST_BYTES
    )
    app[gate.BUS], app[gate.OPERATOR_DIGEST], app[monitoring.NEEDS] = bus, digest(operator_token), needs
    app[gate.RATES], app[streams.STREAMS] = Rates(), set()
    app.on_shutdown.append(streams.end_all)
    app.add_routes(monitoring.routes)
    if with_api:
        app[management.CHANGES], app[management.CHARTER_FILE] = Changes(bus), charter_file
        app.add_routes([*api.routes, *management.routes])
        dashboard.mount(app)
        mcp.mount(app)
    return app


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=10)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise cannot_listen(host, port, error) from None
        yield
    finally:
        await runner.cleanup()
