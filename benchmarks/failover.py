"""How long work stops when Redis's primary dies under load. The last line is JSON, in seconds.

python -m benchmarks.failover

The example fleet runs under `up` on real servers, which take a primary for dead after 5 s. A killed primary
closes its connections; a frozen one falls silent, as when its machine goes. The clock runs from then until
a message that was sent later has its handoff. Each run checks that every accepted message has exactly one.
"""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event

from redis.crc import key_slot

from benchmarks.fleet import REQUESTS
from benchmarks.table import Row, show
from bus.keys import Keys
from tests.support import topologies
from tests.support.processes import Sandbox, wait_for

DOWN_AFTER_MS, SENDERS, TARGET_S = 5000, 4, 15
FAULTS = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}
# Only the cluster's first primary has a replica.
FLEET = min((f"fleet{number}" for number in range(50)), key=lambda name: key_slot(name.encode()))


@contextmanager
def cluster(down_after_ms):
    with topologies.cluster(down_after_ms) as (url, primaries, replica):
        yield url, primaries[0], replica


def stopped_for(topology, fault):
    accepted, numbers, is_over = {}, count(), Event()

    def send():
        while not is_over.wait(0.1):
            message, began, status = {"text": REQUESTS[0], "id": f"m{next(numbers)}"}, time.time(), None
            while status != 202:
                with suppress(TimeoutError):
                    status, body = box.http("POST", "/api/messages", message)
            accepted[body["trail"]] = began

    def openings():
        entries = replica.client.xrange(Keys(FLEET).log)
        return [
            (json.loads(fields["json"])["trail"], int(event_id.partition("-")[0]) / 1000)
            for event_id, fields in entries
            if fields["type"] == "handoff.opened"
        ]

    with (
        topology(DOWN_AFTER_MS) as (url, primary, replica),
        Sandbox(FLEETBUS_REDIS_URL=f"{url}?fleet={FLEET}") as box,
    ):
        box.up()
        with ThreadPoolExecutor(SENDERS) as pool:
            senders = [pool.submit(send) for _ in range(SENDERS)]
            try:
                wait_for(lambda: len(accepted) > 100)
                primary.process.send_signal(fault)
                died = time.time()
                wait_for(lambda: max(list(accepted.values())) > died + 1, seconds=60)
            finally:
                is_over.set()
        for sender in senders:
            sender.result()
        wait_for(lambda: len(openings()) >= len(accepted))
        opened = openings()
    assert sorted(trail for trail, _ in opened) == sorted(accepted), "A handoff is lost or doubled."
    return round(min(at for trail, at in opened if accepted[trail] > died) - died, 1)


def rows(figures):
    for name, seconds in figures.items():
        yield Row(f"work resumes: {name}", seconds, "s", under=TARGET_S)


if __name__ == "__main__":
    figures = {
        f"{name}, primary {how}": stopped_for(topology, fault)
        for name, topology in (("Sentinel", topologies.sentinel), ("Cluster", cluster))
        for how, fault in FAULTS.items()
    }
    show({"failover": rows(figures)})
    print(json.dumps(figures))
