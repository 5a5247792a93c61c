"""The company at a glance: who is there, what work is open, and where it flows."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress
from typing import Any

from schemas.wiring import agent_queue
from services.desk import lookup
from services.desk.caller import Caller
from services.views.adoption import UNFINISHED, day_at, flows, overdue
from services.views.handoffs import index

FLOW_DAYS = 7

_PRESENT_S = 90


@dataclass(frozen=True)
class Load:
    waiting: int
    open: int
    overdue: int


@dataclass(frozen=True)
class Flow:
    origin: str | None
    to: str
    handoffs: int


@dataclass(frozen=True)
class Organisation:
    loads: dict[str, Load]
    """Only for the departments whose work the caller may see."""
    flows: list[Flow]
    agents_online: list[str]
    people_online: list[str]


async def read(caller: Caller) -> Organisation:
    mine = [name for name in caller.charter.departments if caller.admin or name in caller.departments]
    return Organisation(
        await _loads(caller, mine),
        await _flows(caller, mine),
        await agents_online(caller),
        await _present(caller),
    )


async def agents_online(caller: Caller) -> list[str]:
    bus, charter, now = caller.bus, caller.charter, await caller.bus.now()
    keys = (bus.keys.replicas(agent_queue(charter.profile_of(agent))) for agent in charter.agents)
    return list(compress(charter.agents, await bus.records.each("ZCOUNT", keys, now, "+inf")))


async def note_presence(caller: Caller) -> None:
    await caller.bus.redis.set(caller.bus.keys.once(f"present:{caller.actor}"), 1, ex=_PRESENT_S)


async def _present(caller: Caller) -> list[str]:
    others = [*{member for each in caller.charter.departments.values() for member in each.members}]
    keys = [caller.bus.keys.once(f"present:{person}") for person in others]
    marks: Any = await caller.bus.redis.mget(keys) if keys else []
    return sorted(
        person for person, mark in zip(others, marks, strict=True) if mark or person == caller.actor
    )


async def _loads(caller: Caller, names: list[str]) -> dict[str, Load]:
    indexes = [
        each for name in names for each in (*(index(f"to:{name}", s) for s in UNFINISHED), overdue(name))
    ]
    counted = iter(await lookup.sizes(caller.bus, indexes))
    return {
        name: Load(blocked, blocked + ready + running, late)
        for name, blocked, ready, running, late in zip(names, *[counted] * 4, strict=True)
    }


async def _flows(caller: Caller, mine: list[str]) -> list[Flow]:
    today, total = day_at(await caller.bus.now()), Counter[str]()
    for tally in await lookup.counts(
        caller.bus, (flows(today - timedelta(back)) for back in range(FLOW_DAYS))
    ):
        total.update(tally)
    known = {"", *caller.charter.departments}
    return [
        Flow(ends[0] or None, ends[1], count)
        for path, count in total.most_common()
        if known.issuperset(ends := path.split("|")) and not set(ends).isdisjoint(mine)
    ]
