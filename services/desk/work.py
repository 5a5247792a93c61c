"""Waiting for a department's work. Waiting takes nothing, so a reply that goes astray loses nothing."""

import asyncio
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from bus.log import START
from schemas.envelope import AnyEvent
from schemas.errors import FleetError
from schemas.events import handoffs as events
from services.desk import handoffs, lookup
from services.desk.caller import Caller
from services.desk.requests import Id, Request
from services.desk.trails import EVENT_ID
from services.views.handoffs import HANDOFFS, Handoff, index

# The next call has its token and rights checked again.
LONGEST_WAIT_S = 60
LISTED = 5

_NEWS = (events.HandoffCommented, events.HandoffCompleted, events.HandoffRejected, events.HandoffCancelled)


def _cursor(text: str) -> str:
    if text and not EVENT_ID.fullmatch(text):
        raise ValueError("must be the cursor of an earlier reply")
    return text


class Wanted(Request, frozen=True):
    seconds: float = Field(50, ge=0, le=LONGEST_WAIT_S, description="The longest that it may wait.")
    after: Annotated[Id, AfterValidator(_cursor)] = Field(
        "", description="The last reply's cursor, to wait only for what is new since, and miss none of it."
    )
    department: Id = Field("", description="By default, your own.")


async def wait(caller: Caller, wanted: Wanted, stop: asyncio.Event) -> dict[str, Any]:
    """Returns when there is work or news, when the time is up, or when `stop` is set."""
    # The place is taken before the first look, so that nothing falls between the two.
    latest = next((stored.id for stored in await caller.bus.log.latest(1)), START)
    watch = _Watch(caller, _department(caller, wanted.department), wanted.after or latest)
    if wanted.after or not await watch.has_work():
        waits = [asyncio.create_task(watch.follow()), asyncio.create_task(stop.wait())]
        try:
            done, _ = await asyncio.wait(waits, timeout=wanted.seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in waits:
                task.cancel()
        await asyncio.gather(*done)
    return await watch.report()


def _department(caller: Caller, name: str) -> str:
    if not name and len(caller.departments) != 1:
        raise FleetError("Say whose work to wait for, in 'department'.")
    department = caller.charter.department(name) if name else min(caller.departments)
    if not (caller.admin or department in caller.departments):
        label = caller.charter.label(department)
        raise FleetError(f"Only a member of {label} may wait for its work.", "forbidden")
    return department


class _Watch:
    def __init__(self, caller: Caller, department: str, cursor: str) -> None:
        self._caller, self._department, self._cursor = caller, department, cursor
        self._news: list[dict[str, Any]] = []

    async def has_work(self) -> bool:
        return bool(await self._oldest("to", "ready") or await self._oldest("from", "returned"))

    async def follow(self) -> None:
        log = self._caller.bus.log
        async for stored in log.follow(self._cursor):
            wakes = stored.type.startswith("handoff.") and await self._hear(log.decode(stored))
            self._cursor = stored.id
            if wakes:
                return

    async def report(self) -> dict[str, Any]:
        return {
            "ready": await self._shown("to", "ready"),
            "returned": await self._shown("from", "returned"),
            "running": await self._shown("to", "running"),
            "news": self._news,
            "cursor": self._cursor,
        }

    async def _hear(self, event: AnyEvent) -> bool:
        """Whether the event ends the wait."""
        if not isinstance(data := event.data, events.HandoffEvent):
            return False
        (handoff,) = await handoffs.load(self._caller, [data.handoff])
        if self._department not in (handoff.to, handoff.origin):
            return False
        if isinstance(data, _NEWS) and event.actor != self._caller.actor:
            self._news.append(
                {"handoff": handoff.id, "type": data.type, "actor": event.actor, "note": data.note}
            )
            return True
        # Someone else may have taken it since.
        turn = {"ready": handoff.to, "returned": handoff.origin}.get(handoff.status)
        return turn == self._department and data.status == handoff.status

    async def _oldest(self, side: str, status: events.Status) -> list[Handoff]:
        filed = index(f"{side}:{self._department}", status)
        return await lookup.first(self._caller.bus, HANDOFFS, [filed], LISTED, newest=False)

    async def _shown(self, side: str, status: events.Status) -> list[dict[str, Any]]:
        # One may have moved on, or out of sight, since the index was read.
        found = [each for each in await self._oldest(side, status) if each.status == status]
        return await asyncio.gather(
            *(handoffs.in_full(self._caller, each) for each in found if self._caller.sees(each))
        )
