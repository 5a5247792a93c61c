"""Health and metrics. Any process can serve these, with or without the API."""

import os

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import REGISTRY, Collector
from redis.exceptions import RedisError

from bus.core import Bus
from bus.dead_letters import LETTERS
from schemas.errors import FleetError
from schemas.events.handoffs import STATUSES
from schemas.wiring import HANDOFF, NOTIFIER, ROUTER
from services.desk.health import check_health
from services.views.charters import charter_version, current_charter
from services.views.handoffs import index
from services.web.gate import BUS, reply

NEEDS = web.AppKey("needs", tuple[str, ...])
"""The queues that must have a live worker for this process to be healthy."""

routes = web.RouteTableDef()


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
    own = [metric for metric in counted.collect() if metric.name.startswith("fleetbus_")]
    registry = CollectorRegistry()
    registry.register(_Snapshot([*own, *await _gauges(request.app[BUS])]))
    return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})


class _Snapshot(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


async def _gauges(bus: Bus) -> list[Metric]:
    """Read from Redis, so every process gives the whole fleet's figure."""
    backlog = GaugeMetricFamily(
        "fleetbus_backlog", "Unfinished entries, waiting ones included.", labels=["queue"]
    )
    replicas = GaugeMetricFamily("fleetbus_replicas", "Live workers.", labels=["queue"])
    for queue, count in (dict.fromkeys([ROUTER, HANDOFF, NOTIFIER], 0) | await bus.backlog()).items():
        backlog.add_metric([queue], count)
        replicas.add_metric([queue], await bus.replicas(queue))
    departments = await bus.read(
        lambda state: current_charter(state).departments if charter_version(state) else {}
    )
    cells = [(name, status) for name in departments for status in STATUSES]
    pipeline = bus.redis.pipeline(transaction=False)
    pipeline.hlen(bus.keys.view(LETTERS.name))
    pipeline.xlen(bus.keys.log)
    for name, status in cells:
        pipeline.zcard(bus.keys.view(index(f"to:{name}", status).name))
    letters, events, *counts = await pipeline.execute()
    handoffs = GaugeMetricFamily("fleetbus_handoffs", "Handoffs, by owner.", labels=["department", "status"])
    for cell, count in zip(cells, counts, strict=True):
        handoffs.add_metric(cell, count)
    dead = GaugeMetricFamily("fleetbus_dead_letters", "Dead letters that wait for a person.", letters)
    return [
        backlog,
        replicas,
        handoffs,
        dead,
        GaugeMetricFamily("fleetbus_log_events", "Events in the log.", events),
    ]
