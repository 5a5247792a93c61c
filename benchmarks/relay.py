"""One worker consumes, validates, emits and acknowledges 400-byte events: the bus beside FastStream.

Every run has a Redis of its own, filled before the clock starts. The contenders take turns, so a change
in the machine's load falls on all of them. The last line is JSON, in events a second.
"""

import argparse
import asyncio
import gc
import json
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import uvloop
from faststream.redis import BinaryMessageFormatV1, Pipeline, RedisBroker, StreamSub
from prometheus_client import REGISTRY
from pydantic import BaseModel
from redis.asyncio import Redis
from rich.console import Console
from rich.table import Table as TextTable

from bus.codec import Entry, encode
from bus.core import Bus
from bus.handlers import Decider, Doer, Worker
from bus.queue import GROUP
from bus.sharing import BATCH
from bus.step import trail_listing
from bus.views import State, Table, View
from bus.worker import serve
from schemas.envelope import Body, Event, Wiring
from tests.support.redis_server import RedisServer

EVENT_BYTES = 400
EVENTS = 20_000
ONE_BY_ONE_EVENTS = 1_000
HOPS, TURNS = 6, 300
PATIENCE_S = 120
QUEUE, OUTPUT = "relay", "relayed"


class Received(Body, frozen=True):
    type = "relay.received"
    key: str
    number: int
    text: str


class Relayed(Received, frozen=True):
    type = "relay.relayed"


WIRING = Wiring({Received: lambda data: [(QUEUE, data.key)], Relayed: lambda _: []})


def incoming(count: int, keys: int) -> list[Event[Received]]:
    def event(number: int, text: str) -> Event[Received]:
        key = f"c{number % keys:06}"
        return Event(Received(key=key, number=number, text=text), key, "ana", "ana", ("person:ana",))

    text = "Where is my order? " * EVENT_BYTES
    return [event(number, text[: EVENT_BYTES - len(encode(event(number, "")))]) for number in range(count)]


def relay(event: Event[Received]) -> list[Event[Relayed]]:
    data = event.data
    return [event.then(Relayed(key=data.key, number=data.number, text=data.text), "worker:relay")]


def check(numbers: Iterable[int], count: int) -> None:
    if sorted(numbers) != list(range(count)):
        raise SystemExit(f"The {count} events were not each relayed exactly once.")


async def wait_for(condition: Callable[[], Awaitable[bool]]) -> None:
    async with asyncio.timeout(PATIENCE_S):
        while not await condition():
            await asyncio.sleep(0.005)


def start_clock() -> float:
    gc.collect()
    return time.perf_counter()


# fleetbus


async def do_relay(event: Event[Received]) -> list[Event[Relayed]]:
    return relay(event)


DECIDER = Decider(QUEUE, lambda _, event: relay(event))
DOER = Doer(QUEUE, do_relay, slots=128)


@asynccontextmanager
async def serving(bus: Bus, *workers: Worker) -> AsyncIterator[None]:
    stop = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(serve(bus, workers, stop))
        yield
        stop.set()


async def fill(bus: Bus, count: int, keys: int) -> None:
    events = incoming(count, keys)
    for start in range(0, count, 1000):
        await bus.publish(*events[start : start + 1000], once=str(start))


def handled() -> float:
    return REGISTRY.get_sample_value("fleetbus_events_handled_total", {"queue": QUEUE}) or 0


async def fleetbus(server: RedisServer, worker: Worker = DECIDER, keys: int = EVENTS) -> float:
    async def finished() -> bool:
        return await bus.log.size() >= 2 * EVENTS

    async with Bus.at(server.url, WIRING) as bus:
        await fill(bus, EVENTS, keys)
        measured, started = handled(), start_clock()
        async with serving(bus, worker):
            await wait_for(finished)
            seconds = time.perf_counter() - started
        stored = [each async for page in bus.log.scan() for each in page if each.type == Relayed.type]
        check((json.loads(each.json)["data"]["number"] for each in stored), EVENTS)
        if await bus.redis.xlen(bus.keys.queue(QUEUE)) or handled() - measured != EVENTS:
            raise SystemExit("Some events were not acknowledged, or not counted by the metrics.")
    return EVENTS / seconds


async def bare_redis(server: RedisServer) -> float:
    """The decider's reads and writes, a batch to a round trip: packed beforehand, and with no replies."""

    def commands(batch: list[tuple[str, dict[str, str]]]) -> Iterable[tuple[Any, ...]]:
        ids, entries = [each[0] for each in batch], [Entry.unpack(each[1]["entry"]) for each in batch]
        yield "CLIENT", "REPLY", "OFF"
        yield "XREADGROUP", "GROUP", GROUP, "bare", "COUNT", len(batch), "STREAMS", queue, ">"
        yield "XACK", queue, GROUP, *ids
        yield "XDEL", queue, *ids
        for entry in entries:
            yield "XADD", bus.keys.log, "*", "type", Relayed.type, "json", entry.event.json
            yield "RPUSH", bus.keys.view(trail_listing(entry.key)), entry.event.id
        yield "SREM", bus.keys.held(QUEUE), *(entry.key for entry in entries)
        yield "CLIENT", "REPLY", "ON"

    async with Bus.at(server.url, WIRING) as bus:
        await fill(bus, EVENTS, EVENTS)
        await bus.redis.xgroup_create(queue := bus.keys.queue(QUEUE), GROUP, "0")
        queued: Any = await bus.redis.xrange(queue)
        connection = await bus.redis.connection_pool.get_connection()
        batches = [queued[start : start + BATCH] for start in range(0, EVENTS, BATCH)]
        packets = [b"".join(connection.pack_commands(commands(batch))) for batch in batches]
        started = start_clock()
        for packet in packets:
            await connection.send_packed_command(packet)
            await connection.read_response()
        seconds = time.perf_counter() - started
        if await bus.log.size() != 2 * EVENTS or await bus.redis.xlen(queue):
            raise SystemExit("Bare Redis did not make every write.")
    return EVENTS / seconds


# FastStream, with the same fields. It has no logger and no metrics, which would only slow it.


class Payload(BaseModel):
    key: str
    number: int
    text: str


class Message(BaseModel):
    data: Payload
    trail: str
    actor: str
    person: str | None
    audience: tuple[str, ...]
    cause: str | None
    via: str | None
    v: int


def forward(message: Message) -> Message:
    return message.model_copy(update={"actor": "worker:relay"})


def subscription(**options: Any) -> Any:
    return StreamSub(QUEUE, group=GROUP, consumer="one", **options)


def add_handler(broker: RedisBroker) -> None:
    @broker.subscriber(stream=subscription())
    @broker.publisher(stream=OUTPUT)
    async def handle(message: Message) -> Message:
        return forward(message)


def add_batch_handler(broker: RedisBroker, size: int) -> None:
    @broker.subscriber(stream=subscription(batch=True, max_records=size))
    async def handle(messages: list[Message], pipeline: Pipeline) -> None:
        for message in messages:
            await broker.publish(forward(message), stream=OUTPUT, pipeline=pipeline)
        await pipeline.execute()


async def faststream(server: RedisServer, subscribe: Callable[[RedisBroker], None], count: int) -> float:
    async def finished() -> bool:
        return await redis.xlen(OUTPUT) >= count and not (await redis.xpending(QUEUE, GROUP))["pending"]

    subscribe(broker := RedisBroker(server.url, logger=None))
    async with Redis.from_url(server.url) as redis:
        await broker.connect()
        await redis.xgroup_create(QUEUE, GROUP, "0", mkstream=True)
        async with redis.pipeline(transaction=False) as pipeline:
            for event in incoming(count, count):
                await broker.publish(
                    Message.model_validate_json(encode(event)), stream=QUEUE, pipeline=pipeline
                )
            await pipeline.execute()
        started = start_clock()
        await broker.start()
        await wait_for(finished)
        seconds = time.perf_counter() - started
        await broker.stop()
        output: Any = await redis.xrange(OUTPUT)
    bodies = (BinaryMessageFormatV1.parse(fields[b"__data__"])[0] for _, fields in output)
    check((json.loads(body)["data"]["number"] for body in bodies), count)
    return count / seconds


# Latency: one event at a time goes back and forth between a decider and a doer, as a chat turn does.


class Hopped(Received, frozen=True):
    type = "relay.hopped"


LAST_HOP = Table("last-hop", int)
HOP_VIEW = View((Hopped,), lambda state, event: state.put(LAST_HOP, event.data.key, event.data.number))
HOP_WIRING = Wiring(
    {Hopped: lambda data: [(("decider", "doer")[data.number % 2], data.key)] if data.number < HOPS else []}
)


async def turn_times(server: RedisServer) -> list[float]:
    """Milliseconds from publishing an event until a reader of the log sees the result of its last hop."""

    def hop(event: Event[Hopped], number: int) -> list[Event[Hopped]]:
        return [event.then(Hopped(key=event.data.key, number=number + 1, text=event.data.text), "worker:hop")]

    def decide(state: State, event: Event[Hopped]) -> list[Event[Hopped]]:
        return hop(event, state.get(LAST_HOP, event.data.key) or 0)

    async def do(event: Event[Hopped]) -> list[Event[Hopped]]:
        return hop(event, event.data.number)

    async def turn(event: Event[Received]) -> float:
        first = Event(Hopped(key=event.trail, number=0, text=event.data.text), event.trail, event.actor)
        started = time.perf_counter()
        async with asyncio.timeout(PATIENCE_S):
            async for stored in bus.log.follow(await bus.publish(first, once=event.trail)):
                if f'"number":{HOPS},' in stored.json:
                    break
        return (time.perf_counter() - started) * 1000

    async with (
        Bus.at(server.url, HOP_WIRING, [HOP_VIEW]) as bus,
        serving(bus, Decider("decider", decide), Doer("doer", do, slots=8)),
    ):
        return [await turn(event) for event in incoming(TURNS, TURNS)]


def write_ms(server: RedisServer) -> float:
    """What one write costs on this disk. Each hop waits for one."""
    started = time.perf_counter()
    for _ in range(TURNS):
        server.client.incr("writes")
    return (time.perf_counter() - started) * 1000 / TURNS


# The bus is compared with whichever of these is faster.
BATCH_SIZES = (BATCH, 512, 1024)
OURS, HANDLER = "fleetbus decider, a key for each event", "FastStream, ordinary handler"
BATCHED = {
    f"FastStream, batches of {size} and a pipeline": partial(
        faststream, subscribe=partial(add_batch_handler, size=size), count=EVENTS
    )
    for size in BATCH_SIZES
}
CONTENDERS = {
    OURS: fleetbus,
    **BATCHED,
    "fleetbus decider, 100 keys": partial(fleetbus, keys=100),
    "fleetbus doer, a key for each event": partial(fleetbus, worker=DOER),
    HANDLER: partial(faststream, subscribe=add_handler, count=ONE_BY_ONE_EVENTS),
    "bare Redis, the decider's writes": bare_redis,
}
MODES = ("always", "everysec")


def measure(rounds: int) -> dict[str, dict[str, list[float]]]:
    rates: dict[str, dict[str, list[float]]] = {mode: defaultdict(list) for mode in MODES}
    for number in range(1, rounds + 1):
        for mode in MODES:
            print(f"Round {number} of {rounds}, appendfsync {mode}…", file=sys.stderr)
            for name, contender in CONTENDERS.items():
                with RedisServer(appendfsync=mode) as server:
                    rates[mode][name].append(uvloop.run(contender(server)))
    return rates


def report_latency(mode: str) -> None:
    with RedisServer(appendfsync=mode) as server:
        percentiles = statistics.quantiles(uvloop.run(turn_times(server)), n=100)
        times = f"p50 {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms"
        print(f"{mode}: {HOPS} hops take {times}; one bare write takes {write_ms(server):.2f} ms")


def summary(rates: dict[str, list[float]]) -> dict[str, int]:
    median = {name: round(statistics.median(each)) for name, each in rates.items()}
    fastest = max(median[name] for name in BATCHED)
    return {"fleetbus": median[OURS], "faststream_batch": fastest, "faststream_handler": median[HANDLER]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 10), metavar="1-9")
    # As in every fleetbus process. It helps FastStream too.
    gc.set_threshold(100_000)
    rates = measure(parser.parse_args().rounds)

    table = TextTable("events/s: median (lowest to highest)", *MODES, box=None)
    for name in CONTENDERS:
        runs = (rates[mode][name] for mode in MODES)
        table.add_row(name, *(f"{statistics.median(r):,.0f} ({min(r):,.0f} to {max(r):,.0f})" for r in runs))
    Console(width=110).print(table)
    result = {mode: summary(rates[mode]) for mode in MODES}
    for mode, best in result.items():
        print(f"{mode}: fleetbus is {best['fleetbus'] / best['faststream_batch']:.1f}x FastStream's fastest")
        report_latency(mode)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
