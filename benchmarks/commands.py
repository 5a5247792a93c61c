"""Read-only commands, a message and a turn, with 5 departments and with 200. The last line is JSON.

python -m benchmarks.commands

Each department has an agent, but for Tech, so that a message for it ends in a handoff. The two fleets take
turns, so that a busy moment slows both. The source is compiled first, as an installer leaves it.
`check` and `route` find the charter's phrases already encoded after their first run,
which the median leaves out.
"""

import asyncio
import compileall
import json
import shlex
from functools import partial
from itertools import islice, product
from pathlib import Path
from statistics import median

import uvloop
import yaml

from benchmarks.agents import IDLE_S
from benchmarks.fleet import handoff_milliseconds, megabytes, seconds
from benchmarks.rig import rig, spread
from benchmarks.table import Row, show
from tests.support.fleet import CHARTER, FOR_TECH

SIZES, ROUNDS, MESSAGES, TARGET_S = (5, 200), 3, 100, 0.4
COMMANDS = (
    *("--help", "check", "status", "handoff list", "handoff show H-1", "trail H-1", "events --limit 20"),
    *("profile list", "memory list", "cron list", "pairing list", "token list", "dlq list"),
    "route 'The export crashes'",
)
DUTIES = "buying|insuring|cleaning|shipping|storing|painting|renting|recycling|counting|labelling"
GOODS = "vans|boats|tents|pianos|ladders|carpets|helmets|lamps|bicycles|uniforms|barrels|cranes|fences|ovens"
MORE_GOODS = "mirrors|pallets|seeds|tyres|bricks|ropes"


def fleet_of(size):
    charter = yaml.safe_load(CHARTER)
    trades = product(DUTIES.split("|"), f"{GOODS}|{MORE_GOODS}".split("|"))
    for duty, goods in islice(trades, size - len(charter["departments"])):
        name = f"{duty}_{goods}"
        charter["people"][f"head_of_{name}"] = {}
        owns = [f"{duty} {goods}", f"contracts for {duty} {goods}", f"the budget for {duty} {goods}"]
        charter["departments"][name] = {"owns": owns, "members": [f"head_of_{name}"]}
    profiles = {name: {} for name in charter["departments"] if name != "tech"}
    return rig(profiles, charter=yaml.safe_dump(charter))


async def in_turn(fleets, work, rounds):
    """A list of results for each fleet."""
    found = [[] for _ in fleets]
    for number in range(rounds):
        for fleet, results in zip(fleets, found, strict=True):
            await asyncio.sleep(IDLE_S)
            results.append(await work(fleet, number))
    return found


async def message(fleet, _):
    with fleet.box.redis() as redis:
        return await asyncio.to_thread(handoff_milliseconds, fleet.box, redis, FOR_TECH)


async def turn(fleet, number):
    return await fleet.turn(f"new{number}")


async def command(line, fleet, _):
    return await asyncio.to_thread(seconds, lambda: fleet.box.text(*shlex.split(line)))


async def measure():
    """Each figure is a pair: the small fleet's, then the large one's."""
    for package in ("schemas", "bus", "services"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    async with fleet_of(SIZES[0]) as small, fleet_of(SIZES[1]) as large:
        fleets, figures = (small, large), {"commands_s": {}}
        await in_turn(fleets, message, 10)
        for work in (message, turn):
            figures[f"{work.__name__}_ms"] = list(map(spread, await in_turn(fleets, work, MESSAGES)))
        for line in COMMANDS:
            times = await in_turn(fleets, partial(command, line), ROUNDS)
            figures["commands_s"][line] = [round(median(each), 3) for each in times]
        return figures | {"pss_mb": [round(megabytes(fleet.up.pid, "Pss")) for fleet in fleets]}


def rows(figures):
    for line, pair in figures["commands_s"].items():
        for size, figure in zip(SIZES, pair, strict=True):
            yield Row(f"fleetbus {line}, {size} departments", figure, "s", under=TARGET_S)
    few, many = f"with {SIZES[0]}", f"{SIZES[1]} departments"
    for work, key in (("message → handoff", "message_ms"), ("message → reply", "turn_ms")):
        small, large = figures[key]
        for percentile in small:
            yield Row(f"{work}, {many}, {percentile}", large[percentile], "ms", few, small[percentile])
    small, large = figures["pss_mb"]
    yield Row(f"memory (PSS, without Redis), {many}", large, "MB", few, small)


if __name__ == "__main__":
    figures = uvloop.run(measure())
    show({"commands": rows(figures)})
    print(json.dumps(figures))
