"""Sends tickets over HTTP while the workers and Redis get `kill -9`, then audits the log.

python -m benchmarks.tickets FOLDER [--seed N]

FOLDER holds fleet.yaml and test.jsonl. It exits with 1 unless every accepted ticket ended in exactly
one handoff or one question, and the views agree with the log. The last line is JSON.
"""

import argparse
import json
import random
import re
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path

from schemas.charter_file import load_charter
from services.router.evaluation import read_labelled
from tests.support.processes import Sandbox, wait_for

SENDERS, ROUNDS = 8, 5
ENDINGS = ("handoff.opened", "question.asked")


class Client:
    """Repeats a ticket under its id until it is accepted, as any careful client would."""

    def __init__(self, box):
        self._box = box
        self.tries, self.trails = [], []

    def send(self, number, text):
        trail = wait_for(lambda: self._try(number, text))["trail"]
        self.trails.append(trail)
        return trail

    def _try(self, number, text):
        self.tries.append(number)
        with suppress(OSError, HTTPException):
            status, reply = self._box.http("POST", "/api/messages", {"id": f"ticket-{number}", "text": text})
            assert status in (202, 503), reply
            return reply if status == 202 else None


def send_under_fire(box, up, texts, chance):
    """Each kill comes once the first ticket of a batch is routed, while the rest are under way."""
    victims = list(up.children()) * ROUNDS
    chance.shuffle(victims)
    client, kills, size = Client(box), Counter(), len(texts) // len(victims) + 1
    with ThreadPoolExecutor(SENDERS) as senders:
        for victim, start in zip(victims, range(0, len(texts), size), strict=False):
            batch = [
                senders.submit(client.send, *each) for each in enumerate(texts[start : start + size], start)
            ]
            wait_for(partial(is_routed, box, batch[0].result()))
            up.kill_child(victim)
            kills[victim] += 1
            for ticket in batch:
                ticket.result()
    return client, kills


def is_routed(box, trail):
    return len(box.http("GET", f"/api/trails/{trail}")[1].get("events", ())) > 1


def metric(box, name):
    status, text = box.http("GET", "/metrics")
    assert status == 200, text
    return int(sum(map(float, re.findall(rf"^fleetbus_{name}{{\S+ (\S+)", text, re.MULTILINE))))


def audit(box, trails):
    seen = defaultdict(Counter)
    for event in box.json("events"):
        seen[event["trail"]][event["type"]] += 1
    endings = [sum(seen[trail][ending] for ending in ENDINGS) for trail in trails]
    return {
        "handoffs": sum(seen[trail]["handoff.opened"] for trail in trails),
        "questions": sum(seen[trail]["question.asked"] for trail in trails),
        "lost": endings.count(0),
        "doubled": sum(count > 1 for count in endings),
        "dead_letters": len(box.json("dlq", "list")),
        "replay_agrees": box.run("replay", "--verify").returncode == 0,
    }


def run(folder, seed):
    charter = folder / "fleet.yaml"
    texts = [ticket.text for ticket in read_labelled(folder / "test.jsonl", load_charter(charter))]
    with Sandbox(charter) as box:
        up, started = box.up(), time.perf_counter()
        client, kills = send_under_fire(box, up, texts, random.Random(seed))
        wait_for(lambda: box.healthy() and not metric(box, "backlog"), explain=lambda: up.log)
        return {
            "tickets": len(texts),
            "accepted": len(set(client.trails)),
            "repeated_sends": len(client.tries) - len(texts),
            "kills": dict(kills),
            "leases_taken_over": metric(box, "claims_total"),
            "seconds": round(time.perf_counter() - started, 1),
            **audit(box, client.trails),
            "tracebacks": up.log.count("Traceback"),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    figures = run(**vars(parser.parse_args()))
    print(json.dumps(figures))
    faults = figures["lost"] + figures["doubled"] + figures["tickets"] - figures["accepted"]
    sys.exit(1 if faults or not figures["replay_agrees"] else 0)
