"""The router's speed, memory and accuracy, beside semantic-router's. The last line is JSON.

python -m benchmarks.routing [FOLDER…] [--rival PYTHON]

Each FOLDER holds fleet.yaml, test.jsonl, examples-50.jsonl and examples-uneven.jsonl. PYTHON is that of an
environment with semantic-router, and with the onnxruntime, tokenizers and platformdirs that fleetbus pins.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as under `fleetbus up`

import argparse
import asyncio
import json
import pickle
import resource
import subprocess
import sys
import time
from dataclasses import replace
from functools import cache
from itertools import islice, product
from pathlib import Path
from statistics import median
from string import ascii_lowercase
from zlib import crc32

import numpy as np

from schemas.settings import Settings
from services.encoding.encoder import Encoder
from services.encoding.model_files import encoder_folder

MANY, ROUNDS, LEARNED = 15_000, 60, 20
SIZES = (0, 5, 20, 50)
REQUESTS = (
    "The CSV export crashes with a 500 error for one of our customers.",
    "I would like to take a week of holiday in March.",
    "Can we give this lead a discount?",
    "Please reimburse my train ticket.",
    "When is the next release due?",
)
MADE_UP = "made-up request "


def made_up(departments):
    names = ("".join(letters) for letters in islice(product(ascii_lowercase, repeat=3), MANY))
    return [(MADE_UP + name, departments[place % len(departments)]) for place, name in enumerate(names)]


def vector(encoder, text):
    """Speed does not depend on what examples say, so made-up ones get random vectors."""
    if not text.startswith(MADE_UP):
        return encoder(text)
    noise = np.random.default_rng(crc32(text.encode())).standard_normal(384, np.float32)
    return noise / np.linalg.norm(noise)


def p50_ms(route):
    seconds = []
    for text in REQUESTS * ROUNDS:
        started = time.perf_counter()
        route(text)
        seconds.append(time.perf_counter() - started)
    return round(median(seconds) * 1000, 2)


async def at_scale(encoder, charter, url):
    """The router's own learner on real Redis. Learning is timed from the change in the view."""
    from schemas.events.examples import Taught
    from services.cli.running.publishing import publish_charter
    from services.desk import routing
    from services.desk.caller import Caller
    from services.router import embedding, learning
    from services.views import fleet_bus
    from services.views.examples import ANY, CHANGES

    def encode(texts):
        return np.stack([vector(encoder, text) for text in texts])

    async with fleet_bus(url) as bus:
        await publish_charter(bus, charter)
        caller = await Caller.of(bus, "operator")
        learner = learning.Learner(bus, replace(embedding.local(encoder), encode=encode))

        async def learn(examples):
            await routing.teach(caller, [Taught(text=text, department=name) for text, name in examples])
            changes, started = await bus.get(CHANGES, ANY), time.perf_counter()
            return await learner.ranker(charter, changes), time.perf_counter() - started

        names = list(charter.departments)
        rank, _ = await learn(made_up(names))
        while not (sum(rank.scorer.counts) == MANY and rank.scorer.fit.head):
            await asyncio.sleep(0.2)
            rank = await learner.ranker(charter, MANY)
        figures = {"p50_ms": p50_ms(rank)}
        seconds = [(await learn([(f"{REQUESTS[0]} {x}", names[0])]))[1] for x in ascii_lowercase[-LEARNED:]]
        await learner.aclose()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return figures | {"learn_p50_ms": round(median(seconds) * 1000, 2), "peak_rss_mb": round(peak)}


def on_data(encoder, folder, trials, vectors):
    """Adds each trial to `trials`, and each vector to `vectors`, for the rival to use."""
    from schemas.charter_file import load_charter
    from services.router import embedding
    from services.router.evaluation import evaluate, lessons_of
    from services.router.labelled import read_labelled
    from services.router.ranking import Ranker

    once = cache(encoder)
    embedder = replace(embedding.local(encoder), encode=lambda texts: np.stack([once(t) for t in texts]))
    charter = load_charter(folder / "fleet.yaml")
    tests, fifty, uneven = (
        read_labelled(folder / f"{name}.jsonl", charter)
        for name in ("test", "examples-50", "examples-uneven")
    )
    grouped = [[each for each in fifty if each.department == name] for name in charter.departments]
    draws = {size: [each for group in grouped for each in group[:size]] for size in SIZES} | {
        "uneven": uneven
    }
    owned = [(each.text, each.department) for each in tests if each.department]
    for size, examples in draws.items():
        figures = evaluate(Ranker.of(charter, embedder, lessons_of(examples, embedder)), tests)
        del figures["p50_ms"], figures["requests"]
        name, known = f"{folder.name} {size}", phrases(charter) + [(e.text, e.department) for e in examples]
        trials[name] = known, owned
        vectors |= {text: once(text) for text, _ in known + owned}
        yield name, figures


def phrases(charter):
    return [(phrase, name) for name, each in charter.departments.items() for phrase in each.owns]


def rival():
    """Runs in semantic-router's environment. Accuracy is given for each way it can combine its neighbours."""
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    many, trials, vectors = pickle.load(sys.stdin.buffer)
    encoder = Encoder(encoder_folder(Settings().encoder))

    class Same(DenseEncoder):
        def __call__(self, docs):
            return [(vectors[text] if text in vectors else vector(encoder, text)).tolist() for text in docs]

    def router(known, **options):
        names = dict.fromkeys(name for _, name in known)
        routes = [Route(name=name, utterances=[t for t, owner in known if owner == name]) for name in names]
        return IndexedRouter(Same(name="same"), routes, **options)

    def accuracy(route, tests):
        return round(sum(route(text).name == owner for text, owner in tests) / len(tests), 4)

    figures = {"15,000 examples": {"p50_ms": p50_ms(router(many))}}
    for name, (known, tests) in trials.items():
        figures[name] = {
            way: accuracy(router(known, aggregation=way), tests) for way in ("mean", "max", "sum")
        }
    print(json.dumps(figures))


def main():
    from schemas.charter import Charter
    from schemas.charter_file import load_charter
    from services.cli.setup.example import example_charter
    from tests.support.redis_server import RedisServer

    parser = argparse.ArgumentParser()
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--rival")
    options, encoder = parser.parse_args(), Encoder(encoder_folder(Settings().encoder))
    # Ten departments, so that none is over its limit of examples.
    claimed = [phrase for phrase, _ in phrases(load_charter(example_charter()))]
    charter = Charter.model_validate({"departments": {f"d{n}": {"owns": claimed[n::10]} for n in range(10)}})
    with RedisServer(appendfsync="no") as server:
        results = {"fleetbus": {"15,000 examples": asyncio.run(at_scale(encoder, charter, server.url))}}
    trials, vectors = {}, {}
    for folder in options.folders:
        results["fleetbus"] |= on_data(encoder, folder, trials, vectors)
    if options.rival:
        given = pickle.dumps((phrases(charter) + made_up(list(charter.departments)), trials, vectors))
        command = [options.rival, "-c", "from benchmarks.routing import rival; rival()"]
        printed = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
        results["semantic_router"] = json.loads(printed.splitlines()[-1])
    for router, rows in results.items():
        for name, figures in rows.items():
            print(f"{router:<16}{name:<18}", *(f"{key} {value}" for key, value in figures.items()), sep="  ")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
