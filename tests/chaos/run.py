"""A whole run. The seed fixes the visits, the faults and where each falls; the machine decides the timing."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass

from bus.queue import LEASE_MS
from tests.chaos import evidence, faults, visits
from tests.chaos.checker import Checker
from tests.chaos.fleet import ended, running
from tests.chaos.outside import outside

_PROGRESS_S = 10


@dataclass(frozen=True)
class Options:
    messages: int = 10_000
    faults: int = 50
    seed: int = 1
    visitors: int = 100
    platform: str = "rocketchat"
    lease_ms: int = LEASE_MS
    archive_after: str = "1m"
    patience_s: int = 300
    only: tuple = ()
    sabotage: str | None = None


@dataclass
class Report:
    violations: list
    checked: Counter
    faults: Counter
    messages: int
    seconds: float
    archived: int


async def run(options, logs, say=lambda line: None):
    chance, began = random.Random(options.seed), time.monotonic()
    planned = visits.plan(options.messages, chance)
    trouble = faults.plan(options.faults, chance, options.only)
    async with outside(options.platform) as world, running(world, options, chance, logs) as fleet:
        load = _Load(fleet, logs / "faults.log", say)
        seconds = await load.drive(planned, trouble)
        say("Reading everything back, and replaying the log.")
        seen = await evidence.gather(fleet, planned)
        seen.minutes = (time.monotonic() - began) / 60
        archived = (await fleet.json("archive", "status")).get("archived", 0)
        verdict = Checker(seen)
        if verdict.violations:
            await ended(fleet.spawn("events", "events", "--json"))
    return Report(
        verdict.violations, verdict.checked, load.faults.done, load.visitors.sent, seconds, archived
    )


class _Load:
    def __init__(self, fleet, diary, say):
        self._options, self._diary, self._say = fleet.options, diary, say
        self.visitors, self.faults = visits.Visitors(fleet), faults.Faults(fleet, self._note)

    async def drive(self, planned, trouble):
        """Faults are spread over the visits, so each meets a busy fleet. Returns the seconds taken."""
        self._began, room = time.monotonic(), asyncio.Semaphore(self._options.visitors)
        progress, begun = asyncio.create_task(self._show_progress(planned)), 0
        async with asyncio.TaskGroup() as tasks:
            for number, visit in enumerate(planned, 1):
                await room.acquire()
                tasks.create_task(self.visitors.make(visit)).add_done_callback(lambda _: room.release())
                while begun < len(trouble) * number // len(planned):
                    await self.faults.begin(tasks, *trouble[begun])
                    begun += 1
        progress.cancel()
        return time.monotonic() - self._began

    async def _show_progress(self, planned):
        while True:
            before = self.visitors.sent
            await asyncio.sleep(_PROGRESS_S)
            sent, waiting = self.visitors.sent, sum(bool(visit.waits_for) for visit in planned)
            seconds, rate = time.monotonic() - self._began, (sent - before) / _PROGRESS_S
            self._say(
                f"{seconds:5.0f} s  {sent:,} messages ({rate:.0f}/s),"
                f" {self.faults.done.total()} faults, {waiting} people waiting"
            )

    def _note(self, text):
        with self._diary.open("a") as diary:
            print(time.strftime("%T"), f"after {self.visitors.sent} messages:", text, file=diary)
