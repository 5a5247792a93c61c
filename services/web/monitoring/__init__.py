"""Health and metrics. Any process can serve these, with or without the API."""

import asyncio
import os

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, disable_created_metrics, generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import REGISTRY, Collector
from redis.exceptions import RedisError

from schemas.charter import OPERATOR
from schemas.errors import FleetError
from services.desk.caller import Caller
from services.desk.health import check_health
from services.views.charters import charter_version
from services.web.gate import BUS, reply
from services.web.monitoring import gauges, totals

NEEDS = web.AppKey("needs", tuple[str, ...])
"""The queues that must have a live worker for this process to be healthy."""

routes = web.RouteTableDef()

disable_created_metrics()  # type: ignore[no-untyped-call]


@routes.get("/healthz")
async def health(request: web.Request) -> web.Response:
    try:
        await check_health(request.app[BUS], request.app[NEEDS])
    except RedisError:
        # No token is needed here, so the server's address is left out.
        raise FleetError("Redis cannot be reached.", "unavailable") from None
    return reply({"status": "ok"})


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    # Under `up`, each process counts into a file in this folder.
    counted = MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else REGISTRY  # type: ignore[no-untyped-call]
    found = [metric for metric in counted.collect() if metric.name.startswith("fleetbus_")]
    # The rest is read from Redis, so every process gives the whole fleet's figure.
    bus = request.app[BUS]
    found += await gauges.of_the_store(bus)
    if await bus.read(charter_version):
        operator = await Caller.of(bus, OPERATOR)
        found += await gauges.of_the_queues(operator)
        found += await gauges.of_the_handoffs(operator)
        found += await totals.read(operator)
        found += await gauges.of_adoption(operator)
    # A large fleet's text takes long to write, and this process carries chat too.
    body = await asyncio.to_thread(generate_latest, _Snapshot(found))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


class _Snapshot(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics
