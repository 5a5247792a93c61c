"""What the worker loop measures. Backlogs are read from Redis when they are asked for."""

from prometheus_client import Counter, Histogram

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120)

_HANDLED = Counter("fleetbus_events_handled", "Events that a worker took and settled.", ["queue"])
_RETRIES = Counter("fleetbus_retries", "Entries put off until later after a fault.", ["queue"])
_FAILURES = Counter("fleetbus_failures", "Entries sent to the dead letters.", ["queue"])
_CLAIMS = Counter("fleetbus_claims", "Entries taken over after their lease ran out.", ["queue"])
_SECONDS = Histogram(
    "fleetbus_handler_seconds",
    "From taking work to its commit: one entry for a doer, one batch for a decider.",
    ["queue"],
    buckets=_BUCKETS,
)


class QueueMetrics:
    def __init__(self, queue: str) -> None:
        self.handled = _HANDLED.labels(queue)
        self.retries = _RETRIES.labels(queue)
        self.failures = _FAILURES.labels(queue)
        self.claims = _CLAIMS.labels(queue)
        self.seconds = _SECONDS.labels(queue)
