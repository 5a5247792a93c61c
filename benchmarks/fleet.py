"""How quickly the example fleet starts and answers, and its memory. The last line is JSON.

python -m benchmarks.fleet    (on Linux: memory is read from /proc)
"""

import json
import re
import time
from pathlib import Path
from statistics import median, quantiles

from bus.keys import Keys
from tests.support.processes import Sandbox

STARTS, HELPS, WARM_UP, MESSAGES = 5, 15, 20, 300
IDLE_S = 0.02
REQUESTS = (
    "The CSV export crashes with a 500 error for one of our customers.",
    "I would like to take a week of holiday in March.",
)
TARGETS = {"help_s": 0.3, "up_s": 3, "idle_rss_mb": 350, "handoff_p50_ms": 10}


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def start_up_seconds():
    with Sandbox() as box:
        return seconds(lambda: box.start("up").until(box.healthy))


def megabytes(pid, measure):
    """Of a process and all that descend from it."""
    process = Path("/proc", str(pid))
    own = int(re.search(rf"^{measure}: +(\d+)", (process / "smaps_rollup").read_text(), re.MULTILINE)[1])
    children = [child for file in process.glob("task/*/children") for child in file.read_text().split()]
    return own * 1024 / 1e6 + sum(megabytes(child, measure) for child in children)


def handoff_milliseconds(box, redis, text):
    """From before the HTTP connection opens until a reader of the log has the handoff."""
    log = Keys("fleetbus").log
    ((last, _),) = redis.xrevrange(log, count=1)
    started = time.perf_counter()
    assert box.http("POST", "/api/messages", {"text": text})[0] == 202
    while reply := redis.xread({log: last}, block=3000):
        ((_, entries),) = reply
        if any(fields["type"] == "handoff.opened" for _, fields in entries):
            return (time.perf_counter() - started) * 1000
        last = entries[-1][0]
    raise TimeoutError(f"No handoff was opened for: {text}")


def measure():
    with Sandbox() as box, box.redis() as redis:
        help_s = median(seconds(lambda: box.text("--help")) for _ in range(HELPS))
        up, latencies = box.up(), []
        for number in range(WARM_UP + MESSAGES):
            time.sleep(IDLE_S)
            latencies.append(handoff_milliseconds(box, redis, REQUESTS[number % len(REQUESTS)]))
        rss, pss = megabytes(up.pid, "Rss"), megabytes(up.pid, "Pss")
    percentiles = quantiles(latencies[WARM_UP:], n=100)
    return {
        "help_s": help_s,
        "up_s": median(start_up_seconds() for _ in range(STARTS)),
        "idle_rss_mb": rss,
        "idle_pss_mb": pss,
        "handoff_p50_ms": percentiles[49],
        "handoff_p99_ms": percentiles[98],
    }


if __name__ == "__main__":
    figures = {name: round(value, 2) for name, value in measure().items()}
    for name, value in figures.items():
        target = TARGETS.get(name)
        verdict = f"  {'meets' if value < target else 'MISSES'} the target of {target}" if target else ""
        print(f"{name:<16}{value:>8}{verdict}")
    print(json.dumps(figures))
