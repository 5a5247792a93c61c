"""Listens for HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from bus.core import Bus
from bus.handlers import Worker
from schemas import limits
from schemas.errors import cannot_listen
from schemas.wiring import HANDOFF, ROUTER
from services.desk.changes import Changes
from services.desk.tokens import digest
from services.hosting import Host
from services.web import api, dashboard, gate, management, mcp, monitoring, streams
from services.web.rates import Rates


async def make(host: Host) -> list[Worker]:
    await listen(host, (ROUTER, HANDOFF), with_api=True)
    return []


async def listen(host: Host, needs: tuple[str, ...], *, with_api: bool) -> None:
    """`needs` names the queues that must have a worker before /healthz says yes."""
    settings = host.settings
    file = settings.fleet if settings.fleet.exists() else None
    app = application(host.bus, host.secrets.operator_token, needs, with_api=with_api, charter_file=file)
    await host.resources.enter_async_context(listening(app, settings.host, settings.port))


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
