"""How the fleet stands now."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, get_args

from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from bus.core import Bus
from bus.dead_letters import LETTERS
from bus.views import Table
from schemas.events.handoffs import OPEN
from services.desk import lookup, status
from services.desk.caller import Caller
from services.views import adoption
from services.views.handoffs import index

Cells = Iterable[tuple[Sequence[str], float]]


async def of_the_store(bus: Bus) -> list[Metric]:
    pipeline = bus.redis.pipeline(transaction=False)
    pipeline.hlen(bus.keys.view(LETTERS.name))
    pipeline.xlen(bus.keys.log)
    pipeline.info("memory")
    letters, events, memory = await pipeline.execute()
    return [
        _single("dead_letters", "Dead letters that wait for a person.", letters),
        _single("log_events", "Events in the log.", events),
        _single("redis_memory_bytes", "The memory that Redis uses.", memory["used_memory"]),
        _single("redis_memory_limit_bytes", "Its maxmemory, or 0.", memory.get("maxmemory", 0)),
    ]


async def of_the_queues(caller: Caller) -> list[Metric]:
    rows = await status.read(caller)

    def column(name: str, meaning: str, field: str) -> Metric:
        return _gauge(name, meaning, ["queue"], (([row["queue"]], row[field] or 0) for row in rows))

    return [
        column("backlog", "Unfinished entries, waiting ones included.", "backlog"),
        column("backlog_age_seconds", "The age of the oldest unfinished entry.", "oldest_s"),
        column("replicas", "Live workers.", "online"),
    ]


async def of_the_handoffs(caller: Caller) -> list[Metric]:
    bus, departments = caller.bus, caller.charter.departments
    filed = {(name, each): index(f"to:{name}", each) for name, each in product(departments, OPEN)}
    overdue = {(name,): adoption.overdue(name) for name in departments}
    return [
        _gauge("handoffs", "Open handoffs, by owner.", ["department", "status"], await _sizes(bus, filed)),
        _gauge("handoffs_overdue", "Handoffs past their sla.", ["department"], await _sizes(bus, overdue)),
    ]


async def of_adoption(caller: Caller) -> list[Metric]:
    bus, departments = caller.bus, caller.charter.departments
    today = adoption.day_at(await bus.now())
    people = {
        (name, period): adoption.people(period, today, name)
        for name, period in product(departments, get_args(adoption.Period))
    }
    counts = await bus.all(adoption.counts(today))
    requests = [([name], counts.get(f"{name}|requests", 0)) for name in departments]
    return [
        _gauge(
            "active_people",
            "Distinct people in this UTC day or week.",
            ["department", "period"],
            await _sizes(bus, people),
        ),
        _gauge("requests_today", "People's requests in this UTC day.", ["department"], requests),
    ]


async def _sizes(bus: Bus, tables: Mapping[Any, Table[Any]]) -> Cells:
    return zip(tables, await lookup.sizes(bus, list(tables.values())), strict=True)


def _gauge(name: str, meaning: str, labels: Sequence[str], cells: Cells) -> Metric:
    family = GaugeMetricFamily(f"fleetbus_{name}", meaning, labels=labels)
    for values, number in cells:
        family.add_metric(values, number)
    return family


def _single(name: str, meaning: str, number: float) -> Metric:
    return _gauge(name, meaning, [], [([], number)])
