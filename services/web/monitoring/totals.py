"""The fleet's counters and histograms. Labels take the charter's names alone, each from zero."""

from collections.abc import Iterable
from itertools import accumulate, product
from typing import get_args

from prometheus_client.metrics_core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from schemas.events.handoffs import OPEN, STATUSES
from schemas.events.messages import MessageRouted
from schemas.events.turns import ModelUnanswered, Usage
from services.desk.caller import Caller
from services.views import measures
from services.views.measures import Count, Timing


async def read(caller: Caller) -> list[Metric]:
    charter, totals = caller.charter, _Totals(await caller.bus.all(measures.TOTALS))
    departments, profiles = charter.departments, sorted(set(map(charter.profile_of, charter.agents)))
    outcomes = (*get_args(MessageRouted.model_fields["how"].annotation), "asked")
    endings = [status for status in STATUSES if status not in OPEN]
    reasons = get_args(ModelUnanswered.model_fields["why"].annotation)
    return [
        totals.counter(measures.RECEIVED, "Handoffs opened for it, or moved to it.", department=departments),
        totals.counter(measures.ENDED, "Handoffs that ended.", department=departments, status=endings),
        totals.histogram(measures.APPROVAL, "From opening to approval.", department=departments),
        totals.histogram(measures.RESOLUTION, "From opening to completion.", department=departments),
        totals.counter(measures.ROUTED, "What the router decided.", outcome=outcomes),
        totals.histogram(measures.MODEL, "Model calls that were answered.", profile=profiles),
        totals.counter(
            measures.TOKENS, "Tokens; input includes cached.", profile=profiles, kind=Usage.model_fields
        ),
        totals.counter(measures.UNANSWERED, "Model calls over a budget or the context.", reason=reasons),
        totals.counter(measures.UNDELIVERED, "Deliveries that were given up."),
        totals.histogram(measures.LATENESS, "From a job's due time to the start of its run."),
    ]


class _Totals:
    def __init__(self, stored: dict[str, int]) -> None:
        self._stored = stored

    def counter(self, count: Count, meaning: str, **labels: Iterable[str]) -> Metric:
        family = CounterMetricFamily(f"fleetbus_{count.name}", meaning, labels=list(labels))
        for values in product(*labels.values()):
            family.add_metric(values, self._of(count, *values))
        return family

    def histogram(self, timing: Timing, meaning: str, **labels: Iterable[str]) -> Metric:
        family = HistogramMetricFamily(f"fleetbus_{timing.name}", meaning, labels=list(labels))
        bounds = [*map(str, timing.bounds_s), "+Inf"]
        shown = [floatToGoString(bound) for bound in bounds]  # type: ignore[no-untyped-call]
        for values in product(*labels.values()):
            counts = accumulate(self._of(timing, *values, bound) for bound in bounds)
            buckets = list(zip(shown, counts, strict=True))
            family.add_metric(values, buckets, self._of(timing, *values, "ms") / 1000)
        return family

    def _of(self, count: Count, *labels: str) -> int:
        return self._stored.get(count.key(*labels), 0)
